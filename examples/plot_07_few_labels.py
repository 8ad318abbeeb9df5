"""
Learning from a few labels
==========================

:class:`~aetlearn.DisCoderClassifier` also learns from the rows that ``-1`` marks as unlabelled.
Here two images of each digit keep their label.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.semi_supervised import SelfTrainingClassifier

from aetlearn import DisCoderClassifier

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X / 16, y, train_size=1200, random_state=0)
labelled, _ = train_test_split(np.arange(len(y)), train_size=20, stratify=y, random_state=0)
few = np.full(len(y), -1)
few[labelled] = y[labelled]

models = {
    "logistic, labelled rows": LogisticRegression().fit(X[labelled], y[labelled]),
    "logistic, self-training": SelfTrainingClassifier(LogisticRegression()).fit(X, few),
    "DisCoder, labelled rows": DisCoderClassifier(image_shape=(8, 8), random_state=0).fit(
        X[labelled], y[labelled]
    ),
    "DisCoder, all rows": DisCoderClassifier(image_shape=(8, 8), random_state=0).fit(X, few),
}

_, ax = plt.subplots(figsize=(6.4, 2.8), layout="constrained")
bars = ax.barh(list(models), [model.score(X_test, y_test) for model in models.values()])
ax.bar_label(bars, fmt="%.3f", padding=3)
ax.set(xlabel="accuracy on held-out digits", xlim=(0, 1.1))
plt.show()
