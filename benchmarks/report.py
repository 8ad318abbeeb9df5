"""Whether the report tells mixed clusters from pure ones."""

from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import silhouette_samples
from sklearn.metrics.cluster import contingency_matrix

from aetlearn.inspection import describe_clusters

from .runner import Benchmark, Trial
from .suite import clusterer, collections


def against_purity(model: Any, trial: Trial) -> dict:
    X = trial.data.X
    report = describe_clusters(model.fit(X), X)
    table, labels = report.table.query("size > 0"), report.rows["cluster"].to_numpy()
    purity = contingency_matrix(labels, trial.data.y).max(1) / table["size"].to_numpy()
    silhouettes = silhouette_samples(X, labels)
    table = table.assign(silhouette=[silhouettes[labels == k].mean() for k in table.index])
    measures = "stability", "confidence", "silhouette"
    scores = {name: spearmanr(table[name], purity).statistic for name in measures}
    flagged = table["mixed"].to_numpy()
    sides = {"purity if flagged": purity[flagged], "purity if not": purity[~flagged]}
    scores["share flagged"] = flagged.mean()
    return scores | {name: np.mean(values) for name, values in sides.items() if len(values)}


BENCHMARKS = {
    "stability": Benchmark(
        "The rank correlation, over a fit's clusters, of three measures with the share of a "
        "cluster's largest true class; and that share in clusters with and without ``mixed``.",
        collections("stackoverflow", "banking77", "tweet", "isolet", "letter"),
        {"DisCoderClusterer": clusterer()},
        against_purity,
        takes=lambda found: found if found.X.ndim == 2 else None,
    )
}
