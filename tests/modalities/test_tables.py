"""Tables as people have them, and torch as people have set it up."""

import contextlib

import numpy as np
import pytest
import torch
from helpers import class_name, one_of_each, outputs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

import aetlearn
from aetlearn import AETFeaturizer, DisCoderClassifier, DisCoderClusterer, ProbeClassifier
from aetlearn._modalities.vectors.scaling import learn_scaling

X, Y = make_blobs(300, n_features=5, random_state=0)


def clusterer(n_clusters=3, **params):
    return DisCoderClusterer(n_clusters, **{"max_epochs": 30, "random_state": 0, **params})


def test_rare_flags_are_not_blown_up():
    wine, kind = load_wine(return_X_y=True)
    unrelated = np.eye(12)[np.random.RandomState(0).randint(0, 12, len(wine))]
    for columns in (wine, StandardScaler().fit_transform(wine)):
        table = np.c_[columns, unrelated]
        spreads = table.std(0) / learn_scaling(table)[1]
        assert spreads[13:].max() < 0.4 * spreads[:13].min()
        assert adjusted_rand_score(kind, clusterer().fit_predict(table)) > 0.75


def test_many_categories_do_not_become_the_groups():
    rows, groups = make_blobs(900, n_features=5, random_state=0)
    unrelated = np.eye(40)[np.random.RandomState(0).randint(40, size=900)]
    table = np.c_[StandardScaler().fit_transform(rows), unrelated]
    assert adjusted_rand_score(groups, clusterer(max_epochs=10).fit_predict(table)) > 0.95


def test_no_single_cell_flips_the_scaling():
    table = np.random.RandomState(0).rand(300, 4) * [1, 2, 3, 4.9]
    for value in (5.2, 8, 1e6):
        changed = table.copy()
        changed[0, 3] = value
        assert_allclose(learn_scaling(changed)[1], learn_scaling(table)[1], rtol=0.05)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_columns_far_from_zero(dtype, tmp_path):
    near = (100 * X).astype(dtype)
    far = near + dtype(1.7e12)
    model = clusterer(regularizer="generator").fit(far)
    assert adjusted_rand_score(Y, model.labels_) == 1
    model.save(tmp_path / "model")
    assert_array_equal(aetlearn.load(tmp_path / "model").predict(far), model.labels_)
    assert_array_equal(model.to_torch()(torch.tensor(far)).argmax(1), model.labels_)
    assert abs(model.sample(20)[0] - far.mean(0)).max() < 1e4


def test_a_row_of_missing_value_codes_spoils_no_other():
    rows, groups = make_blobs(600, n_features=128, centers=5, center_box=(-1, 1), random_state=0)
    rows = np.r_[rows, np.full((1, 128), -9999)]
    model = clusterer(5).fit(rows)
    assert adjusted_rand_score(groups, model.labels_[:-1]) > 0.95
    assert model.score_samples(rows).argmin() == 600


def test_nor_does_it_among_many_rare_flags():
    rows, groups = make_blobs(900, n_features=5, random_state=0)
    flags = np.eye(300)[np.random.RandomState(0).randint(300, size=900)]
    table = np.c_[StandardScaler().fit_transform(rows), flags]
    spoilt = np.r_[table, np.full((1, 305), -9999)]
    assert_allclose(learn_scaling(spoilt)[1], learn_scaling(table)[1], rtol=0.05)
    assert adjusted_rand_score(groups, clusterer(max_epochs=10).fit_predict(spoilt)[:-1]) > 0.95


RATINGS, TIMES = 1.0 + np.arange(300) % 5, 1.7e9 + np.arange(300)


@pytest.mark.parametrize(
    ("column", "code"),
    [(X[:, 2], -9999), (RATINGS, -9999), (RATINGS, 99), (Y == 1, -999), (TIMES, 0), (TIMES, -9999)],
)
@pytest.mark.parametrize("every", [10, 20])
def test_a_frequent_missing_value_code_is_missing(column, code, every):
    table = X.copy()
    table[:, 2] = column
    table[::every, 2] = code
    model = clusterer().fit(table)
    assert model.missing_codes_ == {2: [code]}
    assert adjusted_rand_score(Y, model.labels_) > 0.95


@pytest.mark.parametrize(
    "levels", [(0, 5000), (1, 100, 101), (0, 0.03, 1), (1, 7, 365), (0, *range(1000, 1020))]
)
def test_levels_far_apart_are_no_missing_value_code(levels):
    model = clusterer(max_epochs=1, column_kinds={5: "number"})
    assert not model.fit(np.c_[X, np.resize(levels, 300)]).missing_codes_


@pytest.mark.parametrize("factor", [1 / 255, 1000])
def test_other_units_at_predict_warn_with_both_ranges(factor):
    model = clusterer(max_epochs=0).fit(20 * X + 128)
    with pytest.warns(UserWarning, match="range from .* ranged from"):
        model.predict(factor * (20 * X + 128))


IRIS = load_iris().data
WITH_TIME = np.c_[1.7e9 + 1e3 * np.arange(150), IRIS[:, :2]]  # with more columns, a table
OTHER_UNITS = {
    "ten times": (IRIS, 10 * IRIS, "of X range from"),
    "a tenth": (IRIS, IRIS / 10, "of X range from"),
    "centred": (X - X.mean(0), 10 * (X - X.mean(0)), "of X range from"),
    "an empty row": (IRIS, np.r_[[[0] * 4], 1000 * IRIS], "of X range from"),
    "one column": (IRIS, IRIS * [1, 100, 1, 1], "column 1 of X range from 2.. to"),
    "beside a timestamp": (WITH_TIME, WITH_TIME * [1, 100, 100], "column 1 of X"),
    "milliseconds": (WITH_TIME, WITH_TIME * [1000, 1, 1], r"e\+12.*from 1.7e\+09"),
}


@pytest.mark.parametrize(("fitted", "other", "message"), OTHER_UNITS.values(), ids=OTHER_UNITS)
def test_changed_units_warn_and_a_single_group_does_not(fitted, other, message, tmp_path):
    clusterer(max_epochs=0).fit(fitted).save(tmp_path / "model")
    model = aetlearn.load(tmp_path / "model")
    for chunk in np.array_split(fitted, 15):  # iris is sorted by class
        model.predict(chunk)
    with pytest.warns(UserWarning, match=message):
        model.predict(other)


def few_labels_of_blobs(seed):
    rows, y = make_blobs(600, n_features=10, centers=4, cluster_std=3, random_state=0)
    model = DisCoderClassifier(max_epochs=20, random_state=seed)
    return model.fit(rows, np.where(np.arange(600) < 24, y, -1)), rows, y


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("labelled", [True, False])
def test_a_classifier_keeps_its_classes_on_a_stream_in_class_order(seed, labelled):
    model, rows, y = few_labels_of_blobs(seed)
    for chunk in np.array_split(np.argsort(y), 20):
        model.partial_fit(rows[chunk], y[chunk] if labelled else np.full(len(chunk), -1))
        assert model.score(rows, y) > 0.95


def test_a_warm_start_follows_another_mix_of_classes():
    model, rows, y = few_labels_of_blobs(0)
    chosen = np.r_[:24, np.flatnonzero(y == 0)]
    few = np.where(np.arange(len(chosen)) < 24, y[chosen], -1)
    model.set_params(warm_start=True).fit(rows[chosen], few)
    assert model.score(rows[y == 0], y[y == 0]) > 0.95
    assert model.score(rows, y) > 0.9


@pytest.mark.parametrize("n_features", [10, 128])
def test_a_stream_in_class_order_keeps_the_clusters(n_features):
    rows, groups = make_blobs(1200, n_features=n_features, centers=5, random_state=0)
    model = clusterer(5).fit(rows[:300])
    for chunk in np.array_split(np.argsort(groups), 20):
        assert len(set(model.partial_fit(rows[chunk]).labels_)) == 1
    assert adjusted_rand_score(groups, model.predict(rows)) == 1


@contextlib.contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


MODES = [lambda: torch.autocast("cpu"), float64_by_default, lambda: torch.device("meta")]


@pytest.mark.parametrize("mode", [torch.inference_mode, *MODES])
@pytest.mark.parametrize("estimator", [one_of_each()[i] for i in (0, 3, 6)], ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_the_callers_torch_mode_changes_nothing(digits, estimator, mode):
    images, y = digits[0][:40], digits[1][:40] % 3
    expected = outputs(clone(estimator).fit(images, y), images)
    with mode():
        assert_array_equal(outputs(clone(estimator).fit(images, y), images), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("estimator", one_of_each(max_epochs=1), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_nor_does_it_change_a_score(digits, estimator, mode):
    images, y = digits[0][:20], digits[1][:20] % 3
    model = clone(estimator).fit(images, y)
    expected = model.score(images, y)
    with mode():
        assert model.score(images, y) == expected


@pytest.mark.parametrize("freeze", [lambda m: m.requires_grad_(False), lambda m: m.eval()])
def test_a_frozen_module_keeps_its_statistics(photos, freeze):
    module = freeze(torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)))
    probe = ProbeClassifier(
        AETFeaturizer(encoder=module, max_epochs=1), fine_tune=True, max_epochs=1
    )
    for model in clusterer(2, encoder=module, max_epochs=2), probe:
        backbone = model.fit(photos, np.arange(24) % 2).encoder_.backbone
        assert not backbone[1].running_mean.any()
        assert torch.equal(backbone[0].weight, module[0].weight) != module[0].weight.requires_grad


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_works_only_frozen():
    scripted = torch.jit.script(torch.nn.Sequential(torch.nn.Linear(5, 16), torch.nn.ReLU()))
    with pytest.raises(TypeError, match="TorchScript"):
        clusterer(encoder=scripted).fit(X)
    for weight in scripted.parameters():
        weight.requires_grad_(False)
    assert clusterer(encoder=scripted).fit(X).transform(X).shape == (300, 3)


@pytest.mark.parametrize("estimator", one_of_each(max_epochs=0), ids=class_name)
def test_nan_weights_get_no_finite_score(digits, estimator):
    images, y = digits[0][:20], digits[1][:20] % 3
    for weight in estimator.fit(images, y).objective_.parameters():
        weight.data.fill_(np.nan)
    with pytest.raises(ValueError, match="gives NaN"):
        estimator.score(images, y)
