"""
From pictures to a report
=========================

The clusterer gets handwritten digits, with neither their labels nor the number of classes. For
pictures of your own, set ``images = aetlearn.datasets.list_images(folder)``, and for everyday
photos use a :doc:`pretrained model </pretrained>`. The example needs the ``report`` extra.
"""

# sphinx_gallery_capture_repr = ("_repr_html_",)
from pathlib import Path
from tempfile import mkdtemp

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters
from aetlearn.plotting import DendrogramDisplay, TypicalImagesDisplay

images = load_digits().images
model = DisCoderClusterer("auto", max_epochs=10, random_state=0).fit(images)
print(f"{model.n_clusters_} clusters of sizes {model.cluster_sizes_}")

TypicalImagesDisplay.from_estimator(model, images)
DendrogramDisplay.from_estimator(model)
plt.show()

# %%
# The report has each cluster's typical and borderline pictures. It ends with those that
# ``score_samples`` finds least typical of the whole collection.

report = describe_clusters(model, images)
path = Path(mkdtemp(), "digits.html")
report.to_html(path)
print(f"Open {path}")
report  # noqa: B018
