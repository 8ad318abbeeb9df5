"""Clusters' names, which stay with their rows."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

import aetlearn
from aetlearn import DisCoderClusterer

X, y = make_blobs([20, 30, 40, 50, 60], n_features=8, random_state=0)
SAVED = sorted(Path(__file__).parents[1].glob("saved_models/format[12]/clusterer*.safetensors"))


@pytest.fixture(scope="module")
def model():
    return DisCoderClusterer(5, max_epochs=2, random_state=0).fit(X)


def test_renaming_changes_only_those_names_of_a_copy(model, tmp_path):
    before = pickle.dumps(model)
    named = model.rename({1: "A name longer than the others", 3: "Gebühren"})
    assert pickle.dumps(model) == before
    expected = ["Cluster 0", "A name longer than the others", "Cluster 2", "Gebühren", "Cluster 4"]
    named.save(tmp_path / "named")
    for other in aetlearn.load(tmp_path / "named"), pickle.loads(pickle.dumps(named)):
        assert other.cluster_names_.tolist() == expected
        assert_array_equal(other.predict(X), model.labels_)
    assert named.partial_fit(X).cluster_names_.tolist() == expected
    assert_array_equal(named.fit(X).cluster_names_, model.cluster_names_)


def test_rows_that_a_merge_renumbers_keep_their_name(model):
    merged, others = model.merge([[0, 1]]), model.labels_ > 1
    assert merged.cluster_names_.tolist() == ["Cluster 0", "Cluster 2", "Cluster 3", "Cluster 4"]
    assert_array_equal(
        merged.cluster_names_[merged.labels_[others]], model.cluster_names_[model.labels_[others]]
    )


def test_a_merged_cluster_is_named_as_its_largest_renamed_part(model):
    small, middle, *_, large = model.cluster_sizes_.argsort()
    merged = model.rename({small: "small", middle: "middle"}).merge([[small, middle, large]])
    assert set(merged.cluster_names_[merged.labels_[model.labels_ == large]]) == {"middle"}


def test_lists_that_share_a_cluster_make_one(model):
    for lists in [[0, 2], [2, 4]], [[2, 4], [], [0, 4, 0]]:
        assert_array_equal(model.merge(lists).labels_, model.merge([[0, 2, 4]]).labels_)
    assert model.merge([[3, 4], [0, 1], [1, 3]]).n_clusters_ == 2


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["a", "b"], "takes a dict"),
        ({5: "a"}, "at most 4"),
        ({"a": 0}, "an integer"),
        ({0: None}, "cluster 0 must be some text"),
        ({0: " "}, "cluster 0 must be some text"),
    ],
)
def test_bad_names_are_refused(model, names, words):
    with pytest.raises((ValueError, TypeError), match=words):
        model.rename(names)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: "/".join(path.parts[-2:]))
def test_a_released_model_opens_with_names(path):
    names = aetlearn.load(path).rename({1: "Fees"}).cluster_names_
    assert names[:2].tolist() == ["Cluster 0", "Fees"]
