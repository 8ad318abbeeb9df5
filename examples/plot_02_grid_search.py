"""
A grid search with a cached pipeline
====================================

With ``memory``, a pipeline trains each featurizer once for each fold, however many settings of the
classifier are tried. An integer ``random_state`` makes the cached fit equal to a new one.
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from aetlearn import AETFeaturizer

X, y = load_digits(return_X_y=True)
families, counts = ["affine", "projective"], [1, 3, 5, 9, 15]
grid = {"aet__transformation": families, "clf__n_neighbors": counts}
folds = StratifiedShuffleSplit(2, train_size=300, test_size=500, random_state=0)

with TemporaryDirectory() as cache:
    steps = [("aet", AETFeaturizer(max_epochs=8, random_state=0)), ("clf", KNeighborsClassifier())]
    search = GridSearchCV(Pipeline(steps, memory=cache), grid, cv=folds, refit=False).fit(X, y)

print(search.best_params_)
print("seconds for each fit:", search.cv_results_["mean_fit_time"].round(1))

_, ax = plt.subplots(layout="constrained")
for family, scores in zip(
    families, search.cv_results_["mean_test_score"].reshape(2, -1), strict=True
):
    ax.plot(counts, scores, "o-", label=family)
ax.set(xlabel="clf__n_neighbors", ylabel="accuracy", xticks=counts)
ax.legend(title="aet__transformation")
plt.show()
