"""
Choosing the number of clusters
===============================

``n_clusters="auto"`` finds the number in one fit. To compare numbers yourself, use
:func:`~aetlearn.metrics.separation_scorer`, which needs no labels and does not favour many
clusters. The data here are four of the ten digits, as vectors.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from aetlearn import DisCoderClusterer
from aetlearn.metrics import separation_scorer

X, y = load_digits(return_X_y=True)
X = X[np.isin(y, [0, 3, 4, 6])]

counts = [2, 3, 4, 5, 6, 8]
search = GridSearchCV(
    DisCoderClusterer(max_epochs=60, random_state=0),
    {"n_clusters": counts},
    scoring=separation_scorer,
    cv=ShuffleSplit(1, test_size=0.25, random_state=0),
).fit(X)
print(search.best_params_, "with sizes", search.best_estimator_.cluster_sizes_)

_, ax = plt.subplots(layout="constrained")
ax.plot(counts, search.cv_results_["mean_test_score"], "o-")
ax.set(xlabel="n_clusters", ylabel="separation on held-out rows", xticks=counts)
plt.show()
