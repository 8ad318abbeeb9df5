"""
From a folder of photos to clusters and look-alikes
===================================================

A list of paths is an ``X``. Set ``folder`` to photos of your own. So that the example needs no
download, it first fills a folder with tiles of the two photos that scikit-learn ships, by
danielbuechele and vultilion (CC BY 2.0). On everyday photos, a :doc:`pretrained model
</pretrained>` in place of AET gives better clusters.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn.datasets import list_images
from aetlearn.plotting import NeighborsDisplay, TypicalImagesDisplay

temporary = TemporaryDirectory()
folder = temporary.name
for number, photo in enumerate(load_sample_images().images):
    for top in range(0, 360, 40):
        for left in range(0, 580, 40):
            tile = Image.fromarray(photo[top : top + 60, left : left + 60])
            tile.save(Path(folder, f"{number}-{top}-{left}.jpg"))

# %%
# The featurizer reads the files, and the clusterer groups its features.

paths = list_images(folder)
model = make_pipeline(
    AETFeaturizer(image_size=32, max_epochs=12, random_state=0),
    DisCoderClusterer(6, random_state=0),
).fit(paths)
TypicalImagesDisplay.from_estimator(model, paths)

# %%
# Each row is a picture, and after the line its nearest neighbours.

NeighborsDisplay.from_estimator(model[0], paths)
temporary.cleanup()
plt.show()
