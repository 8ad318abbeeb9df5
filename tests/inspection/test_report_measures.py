"""Stability, the nearest cluster and duplicates, on data whose truth is known."""

import io

import numpy as np
import pandas as pd
import pytest
from generated import customers, tickets
from PIL import Image
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_sample_image, make_blobs, make_circles, make_moons
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters


def groups_of(report):
    return [group.tolist() for group in report.copies]


def test_a_cluster_of_two_groups_is_flagged_though_the_model_is_confident():
    X, groups = make_blobs(600, 10, centers=6, random_state=0)
    model = LogisticRegression(max_iter=1000).fit(X, groups.clip(1))
    report = describe_clusters(model, X)
    assert (report.table["confidence"] > 0.97).all()
    assert report.table["mixed"].tolist() == [True, False, False, False, False]
    assert report.table["stability"][1] < 0.51 and (report.table["stability"][1:] > 0.9).all()
    assert report.to_html().count('<span class="flag">probably mixed') == 1


def test_curved_or_skewed_clusters_are_not_flagged():
    logarithms, groups = make_blobs(600, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    for X, labels in [
        make_moons(600, noise=0.05, random_state=0),
        make_circles(600, noise=0.03, factor=0.5, random_state=0),
        (np.exp(logarithms), groups),
    ]:
        assert not describe_clusters(labels, X).table["mixed"].any()


def test_an_unrelated_category_does_not_make_a_cluster_mixed():
    X, groups = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    X = np.column_stack([X, np.eye(2)[np.arange(600) % 2]])
    assert (describe_clusters(groups, X).table["stability"] > 0.9).all()


def test_two_segments_of_a_raw_table_in_one_cluster_are_flagged():
    X, segments = customers()
    model = DisCoderClusterer(3, random_state=0).fit(X)
    assert not describe_clusters(model, X).table["mixed"].any()
    assert describe_clusters(segments.clip(1), X).table["mixed"].tolist() == [True, False]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_labels_of_a_matrix_with_missing_values(value):
    X, groups = make_blobs(120, 5, cluster_std=0.5, random_state=0)
    X[::11, 0] = value
    assert (describe_clusters(groups, X).table["stability"] > 0.9).all()


def test_pure_topics_are_not_flagged_though_their_model_is_unsure():
    texts, topics = tickets()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=0.1)).fit(texts, topics)
    table = describe_clusters(model, texts).table
    assert (table["confidence"] ** 2 < 0.5).all()
    assert not table["mixed"].any()


def test_labels_of_photos_are_flagged_only_by_their_vectors():
    vectors, groups = make_blobs(120, 10, centers=3, random_state=0)
    photos, labels = np.random.RandomState(0).rand(120, 8, 8), groups.clip(1)
    assert not describe_clusters(labels, photos).table["mixed"].any()
    assert describe_clusters(labels, photos, vectors=vectors).table["mixed"].tolist() == [
        True,
        False,
    ]


def test_stability_ranks_the_digits_clusters_by_purity():
    X, digits = load_digits(return_X_y=True)
    model = KMeans(12, random_state=0).fit(X)
    purity = pd.crosstab(model.labels_, digits, normalize="index").max(axis=1)
    assert spearmanr(describe_clusters(model, X).table["stability"], purity).statistic > 0.5


@pytest.mark.usefixtures("small_map")
def test_a_diffuse_cluster_is_not_the_nearest_of_the_others():
    rng, labels = np.random.RandomState(0), np.arange(900) % 9
    centres = np.repeat(rng.randn(5, 400), 2, axis=0) + 1.3 * rng.randn(10, 400)
    centres[8] = 0
    X = normalize(centres[labels] + 0.5 * rng.randn(900, 400))
    for model in labels, LogisticRegression().fit(X, labels):
        assert describe_clusters(model, X).table["nearest"][:8].tolist() == [1, 0, 3, 2, 5, 4, 7, 6]


def test_duplicates_of_texts():
    rng = np.random.RandomState(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefgh"), (300, 6))]
    texts = [" ".join(rng.choice(words, 20)) for _ in range(200)]
    texts[10], texts[20] = texts[0], texts[0].upper() + ", 2024!"
    texts[33] = texts[3] + " please"
    report = describe_clusters(np.arange(200) % 2, texts)
    assert groups_of(report) == [[0, 10, 20], [3, 33]]
    assert "3 of the 200 texts repeat another" in report.to_html()


@pytest.mark.parametrize("n_columns", [2, 300])
@pytest.mark.usefixtures("small_map")
def test_duplicates_of_rows_and_no_others(n_columns):
    X, labels = make_blobs(2000, n_columns, random_state=0)
    X[5], X[7], labels[[5, 7]] = X[4], X[6] + 1e-6, labels[[4, 6]]
    table = pd.DataFrame(X).add_prefix("x").assign(row=np.arange(2000))
    for rows in X, table:
        assert groups_of(describe_clusters(labels, rows)) == [[4, 5], [6, 7]]


def test_a_photo_saved_again_is_a_duplicate_and_dark_photos_are_not():
    china = load_sample_image("china.jpg")
    photos = [china[y : y + 48, x : x + 48] for y in (200, 260, 320) for x in range(0, 590, 48)]
    photos[20:] = [photo // 12 for photo in photos[20:]]
    Image.fromarray(photos[0]).resize((96, 96)).save(file := io.BytesIO(), "JPEG", quality=80)
    photos.append(np.asarray(Image.open(file)))
    assert groups_of(describe_clusters([0] * len(photos), photos)) == [[0, len(photos) - 1]]
