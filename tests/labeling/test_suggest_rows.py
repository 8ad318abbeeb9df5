"""Which rows to label."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from aetlearn import DisCoderClassifier, labeling
from aetlearn.labeling import suggest_rows

X, Y = make_blobs([200, 100, 30, 30, 20, 20], 6, random_state=0)


def with_labels(rows, y=Y):
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def test_the_first_rows_cover_every_group_and_the_largest_comes_first():
    rows = suggest_rows(X, 8, random_state=0)
    assert set(Y[rows]) == set(range(6)) and Y[rows[0]] == 0 and len(set(rows)) == 8
    assert_array_equal(rows, suggest_rows(X, 8, random_state=0))


@pytest.mark.parametrize("marker", [-1, None, np.nan])
def test_later_rows_come_from_the_groups_that_have_no_label(marker):
    y = np.full(len(Y), marker, object)
    for label in range(4):
        y[np.flatnonzero(label == Y)[:8]] = "abcd"[label]
    assert set(Y[suggest_rows(X, 2, y=y, random_state=0)]) == {4, 5}


@pytest.mark.parametrize("lends", [False, True])
def test_later_rows_lie_where_the_class_is_in_doubt(lends):
    square = np.random.RandomState(0).uniform(-1, 1, (600, 2))
    y = with_labels(np.arange(60), (square[:, 0] > 0).astype(int))
    model = DisCoderClassifier(max_epochs=20, random_state=0).fit(square, y) if lends else None
    rows = suggest_rows(square, 10, y=y, classifier=model, random_state=0)
    assert rows.min() >= 60 and np.median(abs(square[rows, 0])) < 0.25  # 0.5 by chance


def test_duplicates_of_labelled_or_suggested_rows_are_left_out():
    repeated = np.tile(X[:12], (20, 1))
    rows = suggest_rows(repeated, 30, y=with_labels([0, 1], np.tile([0, 1], 120)), random_state=0)
    assert sorted(rows % 12) == list(range(2, 12))
    assert suggest_rows(X[:5], 3, y=Y[:5]).tolist() == []
    assert suggest_rows(X[:5], 3, y=[0, 0, 0, -1, 0]).tolist() == [3]


def test_only_a_sample_is_compared_and_more_rows_than_that_can_be_asked_for(monkeypatch):
    sizes, covering = [], labeling.covering_points
    monkeypatch.setattr(labeling, "_MAX_SAMPLED", 50)
    monkeypatch.setattr(
        labeling, "covering_points", lambda *given: sizes.append(len(given[0])) or covering(*given)
    )
    assert len(set(suggest_rows(X, 120, random_state=0))) == 120 and max(sizes) <= 100


def test_tables_texts_and_images_are_read_as_they_are(digits):
    rng, group = np.random.RandomState(0), np.repeat([0, 1, 2], [100, 25, 25])
    table = pd.DataFrame(
        {"size": 4 * group + rng.randn(150), "town": np.array(["Ayr", "Bath", "Cork"])[group]}
    )
    table.loc[3], words = (
        np.nan,
        np.array([f"word{letter}" for letter in "abcdefghijklmnopqrstuvwx"]),
    )
    texts = [" ".join(rng.choice(words[8 * own : 8 * own + 8], 6)) for own in group]
    for rows in (table, texts):
        assert set(group[suggest_rows(rows, 4, random_state=0)]) == {0, 1, 2}
    assert 3 not in suggest_rows(table, 150, random_state=0)
    images, y = (part[:300] for part in digits)
    assert len(set(y[suggest_rows(images, 10, random_state=0)])) >= 8


def test_a_pipeline_lends_its_steps_and_the_labels_of_its_fit():
    y = with_labels(np.arange(30))
    model = make_pipeline(StandardScaler(), DisCoderClassifier(max_epochs=2, random_state=0))
    with pytest.raises(NotFittedError):
        suggest_rows(X, 5, classifier=model)
    model.fit(X, y)
    assert sorted(suggest_rows(X, 400, classifier=model)) == list(range(30, 400))
    assert len(suggest_rows(X[::-1], 400, classifier=model)) == 400


def test_bad_arguments():
    with pytest.raises(ValueError, match="n_rows"):
        suggest_rows(X, 0)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        suggest_rows(X, 1, y=Y[:5])
    with pytest.raises(ValueError, match="order"):
        suggest_rows(pd.DataFrame(X), 1, y=pd.Series(Y)[::-1])
    with pytest.raises(TypeError, match="DisCoderClassifier"):
        suggest_rows(X, 1, classifier=LogisticRegression().fit(X[:50] / 10, Y[:50]))
