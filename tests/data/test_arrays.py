import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from helpers import class_name, one_of_each, outputs, quick_aet, untrained
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from torch import nn

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn._data.dense import ArraySource
from aetlearn._data.statistics import channel_statistics


@pytest.fixture(scope="module")
def reference(photos):
    return quick_aet().fit_transform(photos.astype(np.float32))


FORMS = {
    "channels first": lambda X: X.transpose(0, 3, 1, 2),
    "list": list,
    "nested lists": lambda X: X.tolist(),
    "series of arrays": lambda X: pd.Series(list(X)),
    "tensor": torch.tensor,
    "tensor with gradient": lambda X: torch.tensor(X).float().requires_grad_(),
    "list of tensors": lambda X: list(torch.tensor(X)),
    "fortran order": np.asfortranarray,
    "negative strides": lambda X: X[..., ::-1].copy()[..., ::-1],
    **{t: lambda X, t=t: X.astype(t) for t in ("u1", "u2", "i8", "f2", "f8", ">f4", ">u2")},
}


@pytest.mark.parametrize("form", FORMS)
def test_same_pictures_give_the_same_features(photos, reference, form):
    features = quick_aet().fit_transform(FORMS[form](photos))
    assert features.dtype == np.float32
    assert_array_equal(features, reference)


def test_flat_rows(photos, reference, digits):
    flat = photos.reshape(24, -1)
    assert_array_equal(quick_aet(image_shape=(20, -1, 3)).fit_transform(flat), reference)
    model = quick_aet().fit(photos)
    assert model.n_features_in_ == 20 * 24 * 3
    assert_array_equal(model.transform(flat), reference)
    assert_array_equal(model.transform(photos.transpose(0, 3, 1, 2)), reference)
    X = digits[0][:20] > 8
    expected = quick_aet().fit_transform(X.astype(np.float32))
    for same in (X, X.reshape(20, 64), X[:, None], X[..., None]):
        assert_array_equal(quick_aet().fit_transform(same), expected)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    st.tuples(st.integers(2, 5), st.integers(1, 6), st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from(["u1", ">u2", "i4", "f2", "f8"]),
    st.sampled_from("CF"),
    st.sampled_from(["compact", "strided"]),
)
@pytest.mark.usefixtures("small_fits")
def test_any_shape_dtype_and_layout(shape, dtype, order, encoder):
    X = np.random.RandomState(0).randint(200, size=shape)
    options = {"encoder": encoder, "max_epochs": 1, "layer": "block4"}
    expected = quick_aet(channel_axis=1, **options).fit_transform(X.astype(np.float32))
    other = np.array(X.transpose(0, 2, 3, 1), dtype=dtype, order=order)
    assert np.isfinite(expected).all()
    assert_array_equal(quick_aet(channel_axis=-1, **options).fit_transform(other), expected)


@pytest.mark.parametrize("estimator", one_of_each(), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_all_estimators_read_alike(estimator, photos):
    y = np.arange(24) % 3
    expected = outputs(estimator.fit(photos, y), photos)
    other = list(photos.transpose(0, 3, 1, 2).astype(float))
    assert_array_equal(outputs(estimator.fit(other, y), other), expected)
    assert_allclose(outputs(estimator, other[5:6]), expected[5:6], rtol=1e-5, atol=1e-4)


def test_ambiguous_layout_asks_for_channel_axis():
    X = np.random.RandomState(0).rand(8, 3, 32, 3)
    with pytest.raises(ValueError, match="channel_axis"):
        quick_aet().fit(X)
    assert quick_aet(channel_axis=1).fit(X).input_spec_.image_shape == (3, 32, 3)


def test_scaling_is_learned_at_fit(photos):
    model = untrained().fit(photos)
    with pytest.warns(UserWarning, match=r"range from .* to (1|0\.\d+), .* to 25\d"):
        dim = model.transform(photos / 255)
    for call in (model.score, untrained().fit(photos).partial_fit):
        with pytest.warns(UserWarning, match="same units"):
            call(photos / 255)
    assert not np.allclose(dim, model.transform(photos), atol=0.1)
    with pytest.warns(UserWarning, match="same units"):
        untrained().fit(photos / 255).transform(photos)
    assert_allclose(untrained().fit_transform(photos / 255), model.transform(photos), atol=1e-3)


@pytest.mark.parametrize("scale", [1 / 255, 1, 257])
def test_published_constants_suit_any_usual_range(photos, scale):
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    backbone = nn.Sequential(nn.Identity())
    model = AETFeaturizer(encoder=backbone, normalize=(mean, std), max_epochs=0, pool_size=None)
    expected = ((photos / 255 - mean) / std).transpose(0, 3, 1, 2).reshape(24, -1)
    assert_allclose(model.fit_transform(photos * float(scale)), expected, atol=1e-4)


def test_frame_with_a_shuffled_index(digits):
    X = digits[0][:30].reshape(30, 64)
    frame = pd.DataFrame(X, index=np.arange(30)[::-1], columns=[f"pixel{i}" for i in range(64)])
    model = quick_aet().set_output(transform="pandas").fit(frame)
    result = model.transform(frame)
    assert_array_equal(result, quick_aet().fit_transform(X))
    assert list(model.feature_names_in_) == list(frame) and result.index.equals(frame.index)
    assert result.columns[0] == "aetfeaturizer0"


def test_read_only_memmap_is_never_copied(tmp_path):
    path = tmp_path / "rows.npy"
    np.save(path, np.random.default_rng(0).integers(255, size=(120_000, 1000), dtype=np.uint8))
    X = np.load(path, mmap_mode="r")
    DisCoderClusterer(2, max_epochs=1).fit(X[:50])  # imports what it needs
    tracemalloc.start()
    model = DisCoderClusterer(2, max_epochs=1, batch_size=2000).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * X.nbytes and len(model.labels_) == len(X)
    assert_allclose(model.encoder_.rescale.shift[:3], X[:, :3].mean(0), rtol=0.05)


@pytest.mark.parametrize("channels", [2, 4, 5, 13])
@pytest.mark.usefixtures("small_fits")
def test_every_channel_counts(channels):
    X = np.random.RandomState(0).rand(12, 20, 20, channels)
    X[..., 0] = 7
    X[..., -1] *= 1000
    model = AETFeaturizer(max_epochs=1, layer="block2", random_state=0).fit(X)
    features = model.transform(X)
    assert np.isfinite(features).all()
    for channel in (1, channels - 1):
        changed = X.copy()
        changed[..., channel] = X[::-1, ..., channel]
        assert np.abs(model.transform(changed) - features).max() > 0.01


@pytest.mark.parametrize(
    "size, trained",
    [
        ((1, 1), (16, 16)),
        ((8, 8), (16, 16)),
        ((33, 47), (33, 47)),
        ((24, 96), (24, 96)),
        ((300, 400), (42, 55)),
    ],
)
def test_training_size(size, trained):
    model = quick_aet(device="cpu").fit(np.random.RandomState(0).rand(4, *size))
    assert model.input_spec_.shape == (1, *trained)


def test_mixed_sizes_are_scaled_to_cover_and_cropped_centrally(photos):
    model = untrained(image_size=20).fit([*photos[:5], photos[5, :, 2:22], photos[6, :9, :9]])
    assert not hasattr(model, "n_features_in_")
    assert_array_equal(model.transform(photos[:5]), model.transform(photos[:5, :, 2:22]))


def with_last(value):
    X = np.zeros((30, 8, 8))
    X[-1, -1, -1] = value
    return X


@pytest.mark.parametrize(
    "X, error, message",
    [
        (with_last(np.nan), ValueError, "NaN in row 29"),
        (with_last(np.inf), ValueError, "infinity .* row 29"),
        (with_last(1e300), ValueError, "beyond float32"),
        (np.zeros((0, 8, 8)), ValueError, "0 sample"),
        ([], ValueError, "no rows"),
        (np.zeros((5, 8, 0)), ValueError, "shape"),
        (np.zeros((5, 2, 3, 8, 8)), ValueError, "shape"),
        (np.zeros((1, 8, 8)), ValueError, "1 sample"),
        (np.zeros((5, 10)), ValueError, "image_shape"),
        (np.ma.masked_equal(with_last(1), 1), ValueError, "masked"),
        ([np.zeros((8, 8)), np.zeros((9, 9, 3))], ValueError, "number of channels"),
        ([np.zeros((8, 8)), np.zeros((8, 8), np.uint8)], ValueError, "share a scale"),
        (["a.png", None], ValueError, "row 1 is None"),
        (sp.eye(64), TypeError, "[Ss]parse"),
        (iter([1]), TypeError, "list_iterator"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_fitted(X, error, message):
    model = quick_aet()
    with pytest.raises(error, match=message):
        model.fit(X)
    assert vars(model) == vars(quick_aet())
    with pytest.raises(NotFittedError):
        model.transform(np.zeros((2, 8, 8)))


def test_bad_input_after_a_fit(photos):
    model = untrained().fit(photos)
    with pytest.raises(ValueError, match=r"\(3, 24, 20\).*fitted on \(3, 20, 24\)"):
        model.transform(photos.transpose(0, 2, 1, 3))
    with pytest.raises(ValueError, match="1 channels"):
        model.transform(photos[..., 0])
    with pytest.raises(ValueError, match="NaN in row 23"):
        model.transform(np.concatenate([photos[:23], photos[23:] * np.nan]))
    with pytest.raises(ValueError, match="image_shape"):
        quick_aet(image_shape=(24, 20, 3)).fit(photos)


def test_statistics_over_many_chunks(monkeypatch):
    monkeypatch.setattr("aetlearn._data.source._VALUES_PER_CHUNK", 21)
    X = np.sort(np.random.RandomState(0).normal(1000, 3, size=(100, 3)), axis=0).astype("f4")
    expected = [f(X.astype(float), axis=0) for f in (np.min, np.max, np.mean, np.std)]
    assert_allclose(torch.stack(channel_statistics(ArraySource(X, (3,)))), expected)
