"""
Clustering digits
=================

:class:`~aetlearn.DisCoderClusterer` takes an array of shape ``(n, 8, 8)`` as images. The labels
only score the result.
"""

import matplotlib.pyplot as plt
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from aetlearn import DisCoderClusterer
from aetlearn.metrics import clustering_accuracy
from aetlearn.plotting import SamplesDisplay, TypicalImagesDisplay

digits = load_digits()
kmeans = KMeans(10, n_init=10, random_state=0).fit(digits.data)
discoder = DisCoderClusterer(10, max_epochs=20, random_state=0).fit(digits.images)
for model in kmeans, discoder:
    print(f"{type(model).__name__:<20}{clustering_accuracy(digits.target, model.labels_):.3f}")

TypicalImagesDisplay.from_estimator(discoder, digits.images, n_images=16)

# %%
# With ``regularizer="generator"``, a generator is trained beside the encoder, and can draw new
# members of each cluster.

generative = DisCoderClusterer(10, regularizer="generator", max_epochs=20, random_state=0)
SamplesDisplay.from_estimator(generative.fit(digits.images), n_images=16)
plt.show()
