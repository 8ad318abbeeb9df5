"""
AET, RotNet and the auto-encoder
================================

The three share an encoder and a training loop, and differ in the task that they solve. Each sees
900 digits without labels, and nearest neighbours then get 100 labels. The untrained network shows
how much of the result comes from the training.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from aetlearn import AETFeaturizer, AutoEncoderFeaturizer, RotNetFeaturizer
from aetlearn.plotting import KNNErrorDisplay

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, train_size=900, random_state=0)

featurizers = {
    "untrained": AETFeaturizer(max_epochs=0, random_state=0),
    "auto-encoder": AutoEncoderFeaturizer(max_epochs=10, random_state=0),
    "RotNet": RotNetFeaturizer(max_epochs=10, random_state=0),
    "AET": AETFeaturizer(max_epochs=10, random_state=0),
}
_, ax = plt.subplots(layout="constrained")
for name, featurizer in featurizers.items():
    KNNErrorDisplay.from_estimator(
        featurizer.fit(X),
        X[:100],
        y[:100],
        X_test,
        y_test,
        n_neighbors=[1, 3, 5, 7, 9],
        name=name,
        ax=ax,
    )
plt.show()
