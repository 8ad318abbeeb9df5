"""
Image features for any classifier
=================================

:class:`~aetlearn.AETFeaturizer` learns from images alone, so it helps most where labels are few.
Here it sees 1,200 digits, and the classifiers get the labels of 60.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from aetlearn import AETFeaturizer
from aetlearn.plotting import FeatureMapDisplay, TransformationDisplay

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, train_size=1200, random_state=0)
X_few, _, y_few, _ = train_test_split(X, y, train_size=60, stratify=y, random_state=0)

aet = AETFeaturizer(max_epochs=15, random_state=0).fit(X)
untrained = AETFeaturizer(max_epochs=0, random_state=0).fit(X)

features = {"pixels": lambda X: X / 16, "untrained": untrained.transform, "AET": aet.transform}
for name, transform in features.items():
    for classifier in KNeighborsClassifier(), LogisticRegression():
        accuracy = classifier.fit(transform(X_few), y_few).score(transform(X_test), y_test)
        print(f"{name:<12}{type(classifier).__name__:<22}{accuracy:.3f}")

# %%
# The features of the test images in two dimensions, coloured by their true classes.

FeatureMapDisplay.from_estimator(aet, X_test, y_test)

# %%
# The task that taught them. The last row applies the decoded transformation to the first, and
# should look like the second.

TransformationDisplay.from_estimator(aet, X_test)
plt.show()
