"""Tables and texts as they are, beside peers that get them encoded by hand."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from aetlearn import DisCoderClassifier, DisCoderClusterer

from . import counts, data, measures, peers
from .data import Data
from .runner import Benchmark, Trial, seeded
from .suite import clusterer, collections, time_only

TABLES = (
    *("anneal", "autompg", "biopsies", "colic", "credit", "dermatology", "drybean", "ecoli"),
    *("heart", "hepatitis", "mice", "mushroom", "olive", "penguins", "seeds", "segment"),
    *("soybean", "thyroid", "votes", "wholesale", "winecolour", "zoo"),
)


def with_noise(table: Data, seed: int) -> Data:
    rng, n_rows = np.random.default_rng(seed), len(table.y)
    noisy = table.X.assign(
        normal=rng.normal(size=n_rows),
        skewed=rng.lognormal(size=n_rows),
        coin=rng.random(n_rows) < 0.5,
        few=rng.choice(list("abcd"), n_rows),
        many=rng.choice(list("abcdefghijkl"), n_rows),
    )
    return table._replace(X=noisy.assign(row=[f"R{row}" for row in range(n_rows)]))


def by_hand(peer: Callable[[Trial], Any]) -> Callable[[Trial], Any]:
    def build(trial: Trial) -> Any:
        trial.data = data.encoded_by_hand(trial.data)
        return peer(trial)

    return build


def after_vectorizer(trial: Trial) -> Any:
    unspaced = np.mean([" " not in text for text in trial.data.X]) > 0.5
    options = {"analyzer": "char", "ngram_range": (1, 3)} if unspaced else {}
    return make_pipeline(TfidfVectorizer(**options), clusterer()(trial))


def strings(name: str) -> Data:
    found = data.texts(name)
    return Data(found.text, found.y)


def customers(n_rows: int, n_shops: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    y = rng.choice(4, n_rows, p=[0.4, 0.3, 0.2, 0.1])
    days = rng.normal(np.array([300, 800, 1600, 1100])[y], 150).round()
    ages = rng.normal(np.array([24, 41, 62, 45])[y], 6).round()
    frame = pd.DataFrame(
        {
            "customer": np.arange(n_rows),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, ages),
            "spend": np.exp(rng.normal(np.array([4, 6.2, 3.5, 8.5])[y], 0.6)).round(2),
            "orders": rng.poisson(np.array([4, 22, 2, 45])[y]),
            "joined": pd.Timestamp("2026-01-01") - pd.to_timedelta(days, "D"),
            "shop": [f"s{shop}" for shop in 4 * rng.integers(n_shops // 4, size=n_rows) + y],
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
        }
    )
    return Data(frame, y)


def cost(model: Any, trial: Trial) -> dict:
    tracemalloc.start()
    started = time.process_time()
    labels = trial.timed(model.fit_predict, trial.data.X)
    seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    score = adjusted_rand_score(trial.data.y, labels)
    return {"ARI": score, "CPU seconds": seconds, "peak MB": peak / 1e6}


RAW_TABLES = Benchmark(
    "Tables as ``pandas.read_csv`` gives them, with the true number of clusters. The peers get "
    "medians for missing values, standardised numbers, one-hot categories and no ids.",
    {name: lambda _, name=name: data.table(name) for name in TABLES},
    {
        "DisCoderClusterer": clusterer(),
        "KMeans": by_hand(peers.kmeans),
        "Ward": by_hand(lambda t: AgglomerativeClustering(t.data.n_classes)),
    },
    measures.clusters,
    compared=("ARI",),
    once=("Ward",),
)
BENCHMARKS = {
    "tables": RAW_TABLES,
    "auto_tables": replace(
        RAW_TABLES,
        about='The same tables with ``n_clusters="auto"``.',
        methods={
            "DisCoderClusterer": seeded(DisCoderClusterer, "auto"),
            "KMeans by silhouette": by_hand(peers.silhouette_kmeans),
        },
        measure=counts.left_out,
        compared=("ARI", "clusters"),
    ),
    "levels": Benchmark(
        'The adjusted Rand index under "auto", for the best of ``n_clusters_levels_`` when it is '
        "fitted as the number, and for the true number. Then that between two fits with other "
        "seeds, and with the rows in another order too.",
        {name: lambda _, name=name: data.table(name) for name in TABLES}
        | collections(*data.VECTORS),
        {"DisCoderClusterer": seeded(DisCoderClusterer, "auto")},
        counts.levels_and_agreement,
    ),
    "auto_time": Benchmark(
        'The time of a fit under "auto", and with the true number given.',
        {name: lambda _, name=name: data.table(name) for name in ("credit", "drybean", "mushroom")}
        | collections("digits", "pendigits", "stackoverflow", "banking77"),
        {"true number": clusterer(), "DisCoderClusterer": seeded(DisCoderClusterer, "auto")},
        time_only,
        against="true number",
    ),
    "noisy_tables": replace(
        RAW_TABLES,
        about="The same tables with an id and five columns of noise: two numbers, a flag "
        "and two categories. The true number of clusters is given.",
        sets={name: lambda t, name=name: with_noise(data.table(name), t.seed) for name in TABLES},
        methods={key: RAW_TABLES.methods[key] for key in ("DisCoderClusterer", "KMeans")},
    ),
    "few_label_tables": replace(
        RAW_TABLES,
        about="The same tables with five labels a class (at most 40% of one), scored on the other "
        "rows. The peers see the labelled rows, and a leaf of the boosted trees may have two.",
        methods={
            "DisCoderClassifier": seeded(DisCoderClassifier),
            "logistic": by_hand(lambda _: peers.LabelledOnly(peers.logistic())),
            "gradient boosting": by_hand(
                lambda t: peers.LabelledOnly(
                    HistGradientBoostingClassifier(min_samples_leaf=2, random_state=t.seed)
                )
            ),
        },
        measure=measures.few_labels,
        compared=("accuracy",),
    ),
    "strings": Benchmark(
        "Texts as a list of strings, and the same clusterer after ``TfidfVectorizer()``, which for "
        "the Chinese thucnews counts runs of one to three characters.",
        {name: lambda _, name=name: strings(name) for name in (*data.WORDS, "thucnews")},
        {"DisCoderClusterer": clusterer(), "after TfidfVectorizer": after_vectorizer},
        measures.clusters,
        compared=("accuracy",),
    ),
    "large_tables": Benchmark(
        'A made-up table of seven columns and four segments, under "auto". One category has the '
        "given number of levels. Memory is what Python and NumPy allocate in the fit, and tracing "
        "it slows the fit.",
        {
            f"{n_rows:,} rows, {n:,} levels": lambda t, size=(n_rows, n): customers(*size, t.seed)
            for n in (20, 50_000)
            for n_rows in (100_000, 1_000_000)
        },
        {"DisCoderClusterer": seeded(DisCoderClusterer, "auto")},
        cost,
        seeds=[100],
    ),
}
