import io
import tracemalloc
from collections.abc import Sequence
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
import zarr
from helpers import class_name, one_of_each, outputs, quick_aet, untrained
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset

from aetlearn import DisCoderClusterer
from aetlearn._data.containers import unpack
from aetlearn.inspection import describe_clusters

NUMBERS = np.random.RandomState(0).randint(5, size=(30, 3))


def clusterer(**params):
    return DisCoderClusterer(2, **{"max_epochs": 2, "random_state": 0, **params})


def frame(**columns):
    return pd.DataFrame(NUMBERS, columns=["a", "b", "c"]).assign(**columns)


class Items(Dataset):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, row):
        return self.items[row]


class Column(Sequence):
    """As a column of the datasets library: a sequence without a shape."""

    __init__, __len__, __getitem__ = Items.__init__, Items.__len__, Items.__getitem__


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["Oslo", "Rome"] * 15, "'Oslo' in row 0"),
        ([1.5] * 29 + ["?"], r"'\?' in row 29"),
        (pd.Categorical([10, 20] * 15), "categories"),
        (pd.date_range("2020", periods=30), "2020-01-01.* in row 0"),
        (pd.period_range("2020", periods=30, freq="M"), "2020-01.* in row 0"),
        (pd.to_timedelta(range(30), "s"), "in row 0"),
        (pd.array([1] * 29 + [None], dtype="Int64"), "missing value.* in row 29"),
        ([1.5] * 29 + [pd.NA], "missing value.* in row 29"),
    ],
)
def test_a_column_of_pixels_without_numbers_is_named(column, message):
    with pytest.raises(ValueError, match=f"Column 'b' .*{message}"):
        untrained(image_shape=(1, 3)).fit(frame(b=column))


@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, pl.from_pandas, pa.table])
def test_a_column_of_another_container_is_named(convert):
    with pytest.raises(ValueError, match=r"Column (1|'b') .*'Oslo'"):
        untrained(image_shape=(1, 3)).fit(convert(frame(b="Oslo")))


def test_frames_of_any_library_are_as_their_array(photos):
    flat = photos[:, :4, :4, 0].reshape(24, 16)
    named = pd.DataFrame(flat).rename(columns=str)
    for X in pl.from_pandas(named), pa.table(named):
        assert_array_equal(unpack(X, images_only=True), flat)


def test_nullable_numbers_and_objects_are_numbers():
    plain = frame(c=NUMBERS[:, 2] > 2)
    expected = clusterer().fit_transform(plain.to_numpy(float))
    for X in (
        plain.astype({"a": "Int64", "b": "Float32", "c": "boolean"}),
        plain.astype({"a": "UInt8", "b": object}),
        plain.astype({"a": str}),
        plain.to_numpy(object),
    ):
        assert_array_equal(clusterer().fit_transform(X), expected)


@pytest.mark.parametrize("estimator", one_of_each(), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_every_estimator_takes_a_dataset_of_pairs(estimator, photos):
    images, y = torch.tensor(photos).permute(0, 3, 1, 2) / 255, np.arange(24) % 3
    expected = outputs(estimator.fit(images, y), images)
    pairs = TensorDataset(images, torch.arange(24))
    assert_array_equal(outputs(estimator.fit(pairs, y), pairs), expected)


def test_datasets_are_as_their_images(photos):
    expected = untrained().fit_transform(photos)
    for dataset in (
        Items(photos),
        Items([(Image.fromarray(photo), "cat") for photo in photos]),
        Subset(TensorDataset(torch.tensor(photos[::-1].copy())), range(23, -1, -1)),
    ):
        assert_array_equal(untrained().fit_transform(dataset), expected)
    mixed = [*photos[:23], photos[23, :17]]
    assert_array_equal(
        untrained().fit_transform(Items([(image, 0) for image in mixed])),
        untrained().fit_transform(mixed),
    )


def test_a_grey_pillow_image_among_coloured_ones_is_read_as_rgb(photos):
    images = [Image.fromarray(photos[0, ..., 0]), *map(Image.fromarray, photos[1:])]
    as_rgb = [np.asarray(image.convert("RGB")) for image in images]
    assert_array_equal(untrained().fit_transform(Items(images)), untrained().fit_transform(as_rgb))


@pytest.mark.parametrize("container", [list, Items])
def test_masks_of_single_rows_are_not_dropped(photos, container):
    with pytest.raises(ValueError, match="masked values"):
        untrained().fit(container([*photos, np.ma.masked_greater(photos[0], 100)]))


@pytest.mark.parametrize("container", [list, Items])
@pytest.mark.parametrize("dtype", [">u2", np.int32])
def test_images_of_several_integer_types_must_share_a_scale(photos, container, dtype):
    deep = 257 * photos.astype(np.uint16)
    with pytest.raises(ValueError, match="may not share a scale"):
        untrained().fit(container([*photos[:23], deep[23].astype(dtype)]))
    mixed = container([*deep[:23], deep[23].astype(dtype)])
    assert_array_equal(untrained().fit_transform(mixed), untrained().fit_transform(deep))


def test_a_dark_picture_among_wide_integers_shares_their_scale(photos):
    X = [*(12 * photos.astype(np.int32)), photos[0].astype(np.int64)]
    assert_array_equal(untrained().fit_transform(X), untrained().fit_transform(np.stack(X)))


def through_csv(values):
    text = pd.DataFrame({"id": range(len(values)), "v": values}).to_csv()
    return pd.read_csv(io.StringIO(text))["v"]


VECTOR_COLUMNS = {
    "pandas": pd.Series,
    "pandas frame": lambda rows: pd.DataFrame({"v": rows}),
    "polars lists": pl.Series,
    "polars arrays": lambda rows: pl.DataFrame({"v": rows}, {"v": pl.Array(pl.Float64, 3)}),
    "arrow": pa.array,
    "arrow table": lambda rows: pa.table({"v": rows}),
    "lazy": Column,
    "lists in a csv": through_csv,
    "arrays in a csv": lambda rows: through_csv([row and np.array(row) for row in rows]),
    "scalars in a csv": lambda rows: through_csv([row and list(np.float32(row)) for row in rows]),
    "tensors in a csv": lambda rows: through_csv([row and repr(torch.tensor(row)) for row in rows]),
}


@pytest.mark.parametrize("column", VECTOR_COLUMNS.values(), ids=VECTOR_COLUMNS)
def test_a_column_of_vectors_is_as_their_array_and_a_missing_one_is_named(column):
    rows, model = (NUMBERS / 4).tolist(), clusterer(max_epochs=0)
    assert_array_equal(model.fit_transform(column(rows)), model.fit_transform(NUMBERS / 4))
    for row in 17, 0:
        with pytest.raises(ValueError, match=rf"row {row}\b"):
            model.fit(column([*rows[:row], None, *rows[row:]]))


@pytest.mark.parametrize("write", [lambda row: row[None], lambda row: str(row.tolist())])
def test_a_report_shows_a_column_of_vectors_as_their_array(write):
    rows = np.random.RandomState(0).randn(30, 12) + 5 * (np.arange(30) % 2)[:, None]
    model = clusterer().fit(rows)
    found = describe_clusters(model, pd.Series([write(row) for row in rows]))
    pd.testing.assert_frame_equal(found.table, describe_clusters(model, rows).table)


def test_columns_of_mere_rounding_in_an_embedding_have_no_say():
    rng = np.random.RandomState(0)
    rows = rng.randn(40, 12)
    X = np.c_[rows / np.linalg.norm(rows, axis=1)[:, None], 1e-8 * np.exp(2 * rng.randn(40, 12))]
    model = clusterer().fit(X)
    assert_allclose(model.transform(X + 1e-7 * rng.randn(*X.shape)), model.transform(X), atol=1e-3)


def test_vectors_that_come_as_batches_of_one_are_no_images():
    rows = np.random.RandomState(0).randn(30, 12)
    expected = clusterer(max_epochs=0).fit_transform(rows)
    for X in rows[:, None], pd.Series(list(rows[:, None])):
        assert_array_equal(clusterer(max_epochs=0).fit(X).transform(X), expected)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("write", [list, str], ids=["lists", "text"])
def test_embeddings_beside_other_columns_say_what_to_pass(library, write):
    rows = np.random.RandomState(0).randn(30, 12).tolist()
    X = library({"size": NUMBERS[:, 0], "vector": [None, *map(write, rows[1:])]})
    with pytest.raises(ValueError, match=r"pass X\['vector'\] alone"):
        clusterer().fit(X)
    model = clusterer(max_epochs=0, column_kinds={"vector": "ignore"}).fit(X)
    assert model.column_weights_["vector"] == 0


@pytest.mark.parametrize("wrap", [bytes, io.BytesIO, lambda data: {"bytes": data, "path": None}])
def test_encoded_pictures_say_how_to_open_them(wrap):
    for X in [wrap(b"\x89PNG")] * 3, pd.Series([wrap(b"\x89PNG")] * 3):
        with pytest.raises(TypeError, match=r"PIL\.Image\.open"):
            clusterer().fit(X)


def test_a_vector_that_is_cut_short_is_named():
    with pytest.raises(ValueError, match=r"row 30 .* shape \(2,\)"):
        clusterer().fit(pd.Series([*NUMBERS.tolist(), [1, 2]]))
    with pytest.raises(ValueError, match=r"row 0 .* cut short"):
        clusterer().fit(through_csv(list(np.ones((3, 1536)))))


@pytest.mark.parametrize("container", [list, Column, pd.Series])
def test_pillow_images_are_as_their_arrays(photos, container):
    for arrays in photos, [*photos[:23], photos[23, :17]]:
        images = [Image.fromarray(array) for array in arrays]
        expected = untrained().fit_transform(arrays)
        assert_array_equal(untrained().fit_transform(container(images)), expected)
    for row in 0, 5:
        with pytest.raises((TypeError, ValueError), match=f"row {row} "):
            untrained().fit(container([*images[:row], None, *images[row:]]))


def test_a_later_pillow_image_may_be_grey_and_of_another_size(photos):
    model = untrained().fit([Image.fromarray(photo) for photo in photos])
    grey = Image.fromarray(photos[0]).convert("L").resize((50, 40))
    expected = model.transform([np.asarray(grey.convert("RGB")), photos[0]])[:1]
    assert_allclose(model.transform([grey]), expected, atol=1e-5)


def test_an_object_that_holds_several_matrices_says_what_to_pass():
    with pytest.raises(TypeError, match=r"adata\.X.*obsm"):
        clusterer().fit(SimpleNamespace(X=NUMBERS, obsm={}, shape=NUMBERS.shape))
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        clusterer().fit(pl.LazyFrame(NUMBERS))


def test_a_dataset_is_not_read_again_in_each_epoch(photos):
    class Counted(Items):
        reads = 0

        def __getitem__(self, row):
            self.reads += 1
            return self.items[row]

    dataset = Counted(photos)
    quick_aet(max_epochs=4).fit(dataset)
    assert dataset.reads <= 3 * len(photos)


def test_what_is_no_dataset_of_images_is_named(photos):
    with pytest.raises(TypeError, match=r"loader\.dataset"):
        quick_aet().fit(DataLoader(Items(photos)))
    for items in ([{"image": photos[0]}] * 2, [(0, photos[0])] * 2):
        with pytest.raises(TypeError, match="row 0"):
            quick_aet().fit(Items(items))
    with pytest.raises(ValueError, match="no rows"):
        quick_aet().fit(Items([]))


@pytest.fixture(params=["hdf5", "zarr"])
def on_disk(request, tmp_path):
    def write(X, chunk_rows=8):
        chunks = chunk_rows, *X.shape[1:]
        if request.param == "hdf5":
            return file.create_dataset(str(len(file)), data=X, chunks=chunks)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.zarr"
        zarr.open(path, mode="w", shape=X.shape, dtype=X.dtype, chunks=chunks)[:] = X
        return zarr.open(path, mode="r")

    with h5py.File(tmp_path / "data.h5", "w") as file:
        yield write


def test_stored_arrays_are_as_arrays(on_disk, photos):
    cases = [
        (quick_aet(batch_size=8), photos),
        (quick_aet(batch_size=8), photos[..., 0]),
        (quick_aet(image_shape=(20, 24, 3)), photos.reshape(24, -1)),
        (clusterer(batch_size=8), NUMBERS.astype(">f8")),
    ]
    for model, X in cases:
        expected = model.fit_transform(X)
        stored = on_disk(X)
        assert_array_equal(model.fit(stored).transform(stored), expected)


def test_stored_arrays_are_never_read_whole(on_disk):
    X = np.zeros((12_000, 5000), np.uint8)
    X[:, 0] = np.arange(12_000) % 7
    model = clusterer(max_epochs=0).fit(X[:8])
    stored = on_disk(X, chunk_rows=200)
    tracemalloc.start()
    found = model.predict_proba(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert_allclose(found[-8:], model.predict_proba(X[-8:]), atol=1e-5)


@pytest.mark.parametrize("mark", [np.finfo(np.float32).min, 9.96921e36, -9999, -32768])
@pytest.mark.parametrize("form", [np.asarray, lambda X: [*X, X[0, :17]]], ids=["array", "sizes"])
def test_pixels_without_data_are_their_bands_median(photos, mark, form):
    X, filled = photos.astype(np.float32), photos.astype(np.float32)
    X[7, :6], filled[7, :6] = mark, np.median(photos[7, 6:], axis=(0, 1))
    X[9], filled[9] = mark, 0
    expected = untrained(image_size=16).fit_transform(form(filled))
    with pytest.warns(UserWarning, match="Row 7 .* taken as missing"):
        model = untrained(image_size=16).fit(form(X))
        assert_allclose(model.transform(form(X)), expected, atol=1e-5)
    with pytest.warns(UserWarning, match="Row 0 .* taken as missing"):
        assert_allclose(model.transform(X[7:8]), expected[7:8], atol=1e-4)
    assert (X[9] == np.float32(mark)).all()


@pytest.mark.parametrize(("paper", "ink"), [(0, 65535), (30000, -32768)])
def test_the_ends_of_sixteen_bits_may_be_ink(photos, paper, ink):
    X = paper + photos.astype(np.float32)
    X[:, 5:9] = ink
    with pytest.warns(UserWarning, match=f"Row 0 .* {ink}.* were kept"):
        found = untrained().fit_transform(X)
    assert_allclose(found, untrained().fit_transform(X + 3), atol=1e-3)


def test_eight_bits_after_a_fit_on_twelve_warn(photos):
    model = untrained().fit(photos.astype(np.uint16) * 16)
    with pytest.warns(UserWarning, match="same units"):
        model.transform(photos)


def test_a_no_data_code_among_like_values_is_data(photos):
    X = photos.astype(np.int16) * 8 - 999
    X[7, 10, 10] = -999
    assert np.isfinite(untrained().fit_transform(X)).all()
