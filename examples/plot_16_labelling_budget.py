"""
From no label to a served classifier
====================================

A budget of 90 labels is spent on the digits in three rounds. Three answers are wrong, and nobody
labels a 4. :doc:`/labeling` explains each step.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.calibration import CalibrationDisplay
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import aetlearn
from aetlearn import DisCoderClassifier
from aetlearn.labeling import suggest_rows

X, truth = load_digits(return_X_y=True)
X, X_new, truth, truth_new = train_test_split(X, truth, train_size=1200, random_state=0)
X, truth = X[truth != 4], truth[truth != 4]  # the 4s will first appear in service

# %%
# Ask for labels
# --------------
# ``truth`` stands in for the person who answers.

y = np.full(len(X), -1)
for _ in range(3):
    rows = suggest_rows(X, 30, y=y, random_state=0)
    y[rows] = truth[rows]

slips = np.random.RandomState(0).choice(np.flatnonzero(y > 0), 3, replace=False)
y[slips] = 0
classifier = DisCoderClassifier(random_state=0).fit(X, y)

# %%
# Check the most doubted
# ----------------------

doubted = np.argsort(classifier.label_confidence_)[:6]
_, axes = plt.subplots(1, 6, figsize=(6.4, 1.6), layout="constrained")
for ax, row in zip(axes, doubted, strict=True):
    ax.imshow(X[row].reshape(8, 8), cmap="gray_r")
    ax.set(title=f"{y[row]}? {classifier.label_confidence_[row]:.1%}", xticks=[], yticks=[])

y[doubted] = truth[doubted]
classifier.fit(X, y)

# %%
# Serve it
# --------
# Rows that are unlike every class, or in doubt, go to a person.

with tempfile.TemporaryDirectory() as folder:
    classifier.save(Path(folder, "digits.safetensors"))
    served = aetlearn.load(Path(folder, "digits.safetensors"))

confidence, scores = served.predict_proba(X_new).max(1), served.score_samples(X_new)
is_right, is_known = served.predict(X_new) == truth_new, truth_new != 4
answered = confidence > 0.9
print(f"Answered {answered.mean():.0%} of the new rows, {is_right[answered].mean():.1%} rightly.")

_, (left, right) = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
left.hist([scores[is_known], scores[~is_known]], 20, label=["labelled classes", "4"], stacked=True)
left.set(xlabel="score_samples", ylabel="new rows")
left.legend()
CalibrationDisplay.from_predictions(
    is_right[is_known], confidence[is_known], strategy="quantile", name="DisCoder", ax=right
)
right.set(xlabel="confidence", ylabel="accuracy")
plt.show()
