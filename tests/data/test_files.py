import struct
import sys
import zlib
from contextlib import ExitStack, contextmanager
from operator import methodcaller
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import class_name, one_of_each, outputs, quick_aet, untrained
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, TiffImagePlugin
from scipy.io import savemat
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from torch import nn
from torch.utils.data import StackDataset

from aetlearn import AETFeaturizer
from aetlearn._data import dense
from aetlearn._modalities.images import files, pictures
from aetlearn._modalities.images.decoding import read_header
from aetlearn.datasets import list_images, load_stl10, load_svhn


def save(image, path, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return str(path)


@pytest.fixture
def paths(photos, tmp_path):
    return [save(photo, tmp_path / f"{row:02}.png") for row, photo in enumerate(photos)]


def pixels(X, **params):
    """What the network is given, as (n, values)."""
    options = {"normalize": None, "max_epochs": 0, "pool_size": None, **params}
    return AETFeaturizer(encoder=nn.Sequential(nn.Identity()), **options).fit_transform(X)


@contextmanager
def opened(paths, prepare=lambda image: image):
    """A Dataset that holds the files' Pillow images, so that each is read several times."""
    with ExitStack() as stack:
        yield StackDataset([prepare(stack.enter_context(Image.open(path))) for path in paths])


def png(width, height, depth=8, colour=0, data=b""):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(data)) + chunk(b"IEND")
    )


@pytest.mark.parametrize(
    "container",
    [list, np.array, pd.Series, lambda p: pd.DataFrame({"file": p}), lambda p: [*map(Path, p)]],
)
def test_row_i_belongs_to_path_i(photos, paths, container):
    model = quick_aet().fit(container(paths[::-1]))
    assert_array_equal(
        model.transform(container(paths)), quick_aet().fit(photos[::-1]).transform(photos)
    )
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("estimator", one_of_each(), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_every_estimator_takes_paths(estimator, photos, paths):
    y = np.arange(24) % 3
    expected = outputs(estimator.fit(photos, y), photos)
    assert_array_equal(outputs(estimator.fit(paths, y), paths), expected)


def test_parallel_search_over_paths(photos, paths):
    pipeline = Pipeline([("aet", quick_aet()), ("clf", KNeighborsClassifier(1))])
    grid = {
        "aet__transformation": ["affine", "projective"],
        "aet__transformation__scale": [(0.9, 1.1)],
    }
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise")
    search.fit(pd.Series(paths), np.arange(24) % 2)
    on_arrays = clone(search).set_params(n_jobs=1).fit(photos, np.arange(24) % 2)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (search, on_arrays)), atol=0.05)
    assert search.best_estimator_["aet"].transformation_.scale == (0.9, 1.1)


def test_a_folder_as_x_points_to_list_images(tmp_path):
    for X in (tmp_path, str(tmp_path), [tmp_path]):
        with pytest.raises(ValueError, match="list_images"):
            quick_aet().fit(X)


def test_list_images(photos, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".thumbnails").mkdir()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    wanted = [save(photos[0], tmp_path / name) for name in ("B.JPG", "sub/a.webp", "été 1.png")]
    save(photos[0], tmp_path / ".thumbnails" / "small.png")
    save(photos[0], tmp_path / "raw.NEF", format="TIFF")
    for name in (".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt", "a.pdf", "phone.HEIC"):
        (tmp_path / name).write_bytes(b"no picture")
    with pytest.warns(UserWarning, match="2 of 5 pictures"):
        assert list_images(tmp_path) == wanted
    with pytest.raises(FileNotFoundError):
        list_images(tmp_path / "absent")


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp", "jpg"])
def test_exif_orientations(photos, tmp_path, suffix):
    upright, turn, paths = Image.fromarray(photos[0]), Image.Transpose, []
    undone = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM]
    undone += [turn.TRANSPOSE, turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]
    options = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}.get(
        suffix, {}
    )
    for orientation, change in enumerate(undone, start=1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = upright if change is None else upright.transpose(change)
        paths.append(save(stored, tmp_path / f"{orientation}.{suffix}", exif=exif, **options))
    assert {read_header(path).size for path in paths} == {(20, 24)}
    assert_allclose(pixels(paths), pixels(photos[[0] * 8]), atol=5 if suffix == "jpg" else 1e-3)
    for prepare in (lambda image: image), ImageOps.exif_transpose, methodcaller("convert", "RGB"):
        with opened(paths, prepare) as dataset:
            assert_array_equal(pixels(dataset), pixels(paths))


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_sixteen_bit_grey(tmp_path, suffix):
    X = np.random.RandomState(0).randint(300, 4096, size=(4, 20, 20)).astype(np.uint16)
    paths = [save(image, tmp_path / f"{row}.{suffix}") for row, image in enumerate(X)]
    assert_array_equal(untrained().fit_transform(paths), untrained().fit_transform(X))
    with pytest.raises(ValueError, match=r"mix bit depths.*eight\.png"):
        untrained().fit([*paths, save(X[0].astype(np.uint8), tmp_path / "eight.png")])


@pytest.mark.parametrize("kind", ["RGB", "RGBA", "LA", "raw", "zlib", "planes", "big-endian"])
def test_sixteen_bit_colour_keeps_its_low_bits(photos, paths, tmp_path, kind):
    X, path = 16 * photos[0].astype(np.uint16) + 7, tmp_path / "deep"  # as of a 12-bit camera
    if kind in ("RGB", "RGBA", "LA"):
        X = X[..., [0, 0, 0]] if kind == "LA" else X
        samples = np.dstack([X, np.full((20, 24), 65535)])[
            ..., ["RGBAL".index(c) % 4 for c in kind]
        ]
        rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
        path.write_bytes(png(24, 20, 16, {"RGB": 2, "RGBA": 6, "LA": 4}[kind], rows))
    else:
        options = {"zlib": {"compression": "zlib"}, "big-endian": {"byteorder": ">"}}.get(kind, {})
        samples = np.moveaxis(X, 2, 0) if kind == "planes" else X
        tifffile.imwrite(path, samples, photometric="rgb", **options)
    assert_allclose(pixels([path, paths[1]]), pixels([X / 257, photos[1] / 1]), atol=1e-3)


def test_modes_and_formats_in_one_folder(tmp_path):
    pattern = np.kron(np.eye(2, dtype=np.uint8), np.full((8, 8), 255, np.uint8))
    kinds = ["1.png", "L.jpg", "LA.png", "P.png", "RGB.bmp", "RGBA.webp", "CMYK.tiff", "CMYK.jpg"]
    picture = Image.fromarray(pattern)
    paths = [
        save(picture.convert(kind.split(".")[0]), tmp_path / kind, lossless=True) for kind in kinds
    ]
    ink = Image.new("RGBA", picture.size)
    ink.putalpha(ImageOps.invert(picture))
    paths.append(save(ink, tmp_path / "black on transparent.png"))
    for ordered in (paths, paths[::-1]):
        assert_allclose(pixels(ordered), np.tile(pattern.ravel(), (9, 3)), atol=2)


def test_one_error_lists_every_bad_file(photos, paths, tmp_path):
    truncated = Path(save(photos.reshape(-1, 24, 3), tmp_path / "truncated.jpg"))
    truncated.write_bytes(truncated.read_bytes()[:-500])
    (tmp_path / "empty.png").touch()
    first = Image.fromarray(photos[0])
    save(first, tmp_path / "pages.tiff", save_all=True, append_images=[first])
    (tmp_path / "huge.png").write_bytes(png(100_000, 100_000))
    bad = [
        tmp_path / n
        for n in ("truncated.jpg", "empty.png", "missing.png", "pages.tiff", "huge.png")
    ]
    model = untrained().fit(paths)
    for call in (quick_aet().fit, model.transform):
        with pytest.raises(ValueError, match="5 of 29") as caught:
            call([*paths, *bad])
        for part in (*map(str, bad), "several pages", "250,000,000 pixels"):
            assert part in str(caught.value)
        with pytest.raises(ValueError, match=r"(?s)1 of 25.*truncated\.jpg"):
            call([*paths, truncated])


def test_the_pixel_limit_is_above_cameras_and_leaves_pillows_alone(tmp_path):
    before = Image.MAX_IMAGE_PIXELS
    (tmp_path / "phone.png").write_bytes(png(16_320, 12_240))
    assert files.read_headers([str(tmp_path / "phone.png")])[0].size == (12_240, 16_320)
    assert before == Image.MAX_IMAGE_PIXELS


def test_large_photos_are_reduced_while_decoding(photos, tmp_path):
    large = Image.fromarray(photos[0]).resize((1200, 1000), Image.Resampling.BICUBIC)
    paths = [save(large, tmp_path / name, quality=95) for name in ("a.jpg", "b.png")]
    expected = pixels(np.stack([large] * 2), image_size=(20, 24))
    assert np.abs(pixels(paths, image_size=(20, 24)) - expected).mean() < 1.5
    assert files.decode(paths[0], (3, 20, 24)).shape == (3, 125, 150)


def test_each_file_is_decoded_once_even_beyond_memory(paths, monkeypatch):
    expected = quick_aet(max_epochs=3).fit(paths).transform(paths)
    decoded, decode = [], files.decode
    monkeypatch.setattr(
        files, "decode", lambda path, shape: decoded.append(path) or decode(path, shape)
    )
    monkeypatch.setattr(dense, "_MEMORY_BYTES", 0)
    assert_array_equal(quick_aet(max_epochs=3).fit_transform(paths), expected)
    assert sorted(decoded) == paths


def exif_of(*entries):
    """Tags as (number, type, count, four bytes of value or offset)."""
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)


TURNED = 0x0112, 3, 1, b"\6"
EXIFS = {
    "nonsense": (b"Exif\0\0nonsense", False),
    "cut short": (exif_of(TURNED)[:18], False),
    "out of range": (exif_of((0x0112, 3, 1, b"\x63")), False),
    "words": (exif_of((0x0112, 2, 4, b"top")), False),
    "orientation as text": (exif_of((0x0112, 2, 2, b"6")), True),
    "orientation as a byte": (exif_of((0x0112, 1, 1, b"\6")), True),
    "orientation twice": (exif_of((0x0112, 3, 2, b"\6\0\6")), True),
    "another tag mistyped": (
        exif_of(TURNED, (0x011A, 2, 3, b"72"), (0x0131, 11, 1, b"abcd")),
        True,
    ),
    "a pointer to nowhere": (exif_of(TURNED, (0x8769, 4, 1, b"\xff\xff\xff")), True),
    "a value beyond the end": (exif_of(TURNED, (0x0131, 2, 99, b"\xff\xff")), True),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(("exif", "turned"), EXIFS.values(), ids=EXIFS)
def test_damaged_exif_leaves_the_pixels(photos, tmp_path, suffix, exif, turned):
    path = save(photos[0], tmp_path / f"bad.{suffix}", exif=exif, dpi=(72, 72))
    with Image.open(save(photos[0], tmp_path / f"good.{suffix}")) as good:
        expected = np.rot90(np.asarray(good), -turned)
    assert_allclose(pixels([path] * 2), pixels([expected] * 2), atol=1e-3)


def test_a_tiff_with_a_damaged_pointer_to_exif(photos, tmp_path):
    path = Path(save(photos[0], tmp_path / "a.tif", tiffinfo={0x8768: 1}))
    entry = struct.pack("<HHI", 0x8768, 3, 1) + b"\1\0\0\0"
    assert entry in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(entry, struct.pack("<HHIi", 0x8769, 9, 1, -5)))
    assert_allclose(pixels([path] * 2), pixels(photos[[0, 0]]), atol=1e-3)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_sixteen_bits_where_zero_is_white(tmp_path, compression):
    X = np.random.RandomState(0).randint(2**16, size=(2, 20, 20)).astype(np.uint16)
    inverted = save(~X[1], tmp_path / "b.tif", tiffinfo={262: 0}, compression=compression)
    paths = [save(X[0], tmp_path / "a.tif"), inverted]
    assert_array_equal(pixels(paths), pixels(X))
    with opened(paths) as dataset:
        assert_array_equal(pixels(dataset), pixels(X))


def test_float_files_that_cannot_be_read_right_are_named(tmp_path):
    X = np.random.RandomState(0).rand(20, 20).astype(np.float32)
    good = save(X, tmp_path / "float.tif")
    assert_array_equal(pixels([good] * 2), pixels([X] * 2))
    with pytest.raises(ValueError, match=r"float\.tif has floating.*whole\.tif has integers"):
        pixels([good, save((X * 65535).astype(np.uint16), tmp_path / "whole.tif")])
    with pytest.raises(ValueError, match=r"white\.tif: zero is white"):
        pixels([good, save(X, tmp_path / "white.tif", tiffinfo={262: 0})])
    X[3, 3] = np.nan
    with pytest.raises(ValueError, match=r"gap\.tif: it contains NaN"):
        pixels([good, save(X, tmp_path / "gap.tif")])


@pytest.mark.parametrize("mark", [-3.4e38, -9999])
def test_no_data_in_a_file_is_filled(tmp_path, mark):
    X = np.random.RandomState(0).rand(20, 20).astype(np.float32)
    marked, filled = X.copy(), X.copy()
    marked[:5], filled[:5] = mark, np.median(X[5:])
    with pytest.warns(UserWarning, match="Row 1 .* missing"):
        found = pixels([save(X, tmp_path / "whole.tif"), save(marked, tmp_path / "gap.tif")])
    assert_array_equal(found, pixels([X, filled]))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_white_icons_on_transparency_get_a_dark_background(tmp_path, mode):
    icon = np.zeros((20, 24, 4), np.uint8)
    icon[5:15, 5:15] = 255
    white = save(Image.fromarray(icon).convert(mode), tmp_path / "white.png")
    assert_allclose(pixels([white] * 2)[0, :480], icon[..., 0].ravel(), atol=1e-3)
    icon[[5, 14], 5:15, :3] = 0
    outlined = save(Image.fromarray(icon).convert(mode), tmp_path / "outlined.png")
    assert pixels([outlined] * 2)[0, [0, 5 * 24 + 5]] == pytest.approx([255, 0], abs=1e-3)


@pytest.mark.parametrize("alpha", [0, 1])
def test_an_alpha_channel_that_hides_everything_is_left_out(photos, tmp_path, alpha):
    faint = save(np.dstack([photos[0], np.full_like(photos[0, ..., 0], alpha)]), tmp_path / "a.png")
    assert_array_equal(pixels([faint] * 2), pixels(photos[[0, 0]]))


def write_tiff(path, samples, planar=False, **options):
    """A TIFF of (h, w, c) samples, in forms that Pillow does not write."""
    options = {"photometric": "minisblack", **options}
    if samples.shape[2] > 1:
        options["planarconfig"] = "separate" if planar else "contig"
    tifffile.imwrite(path, np.moveaxis(samples, 2, 0) if planar else samples.squeeze(), **options)
    return str(path)


@pytest.mark.parametrize("dtype", ["i1", "i2", ">i2", "u4", ">i4", "f2", ">f4", "f8"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_samples_of_any_type_keep_their_values(tmp_path, dtype, compression):
    X = np.random.RandomState(0).randint(-100, 100, size=(20, 20, 1))
    X = (2**31 + 2**20 * X if dtype == "u4" else X).astype(dtype)
    path = write_tiff(tmp_path / "a.tif", X, compression=compression, byteorder=X.dtype.byteorder)
    assert_array_equal(pixels([path] * 2), pixels([X] * 2))


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(("n_bands", "dtype"), [(2, "u1"), (3, "f4"), (13, "u2")])
def test_bands_are_channels(tmp_path, n_bands, dtype, planar):
    X = np.random.RandomState(0).randint(256, size=(20, 24, n_bands)).astype(dtype)
    turned = [(0x0112, "H", 1, 6)]
    paths = [
        write_tiff(tmp_path / "a.tif", X, planar),
        write_tiff(tmp_path / "b.tif", np.rot90(X), planar, extratags=turned),
    ]
    assert_array_equal(pixels(paths), pixels([X] * 2))
    assert list_images(tmp_path) == paths


def test_bands_that_other_files_lack_are_named(photos, paths, tmp_path):
    X = np.dstack([photos[0], photos[1, ..., 0]])
    infrared = write_tiff(tmp_path / "infrared.tif", X, photometric="rgb", extrasamples=[0])
    assert_array_equal(pixels([infrared] * 2), pixels([X] * 2))
    with pytest.warns(UserWarning, match=r"infrared\.tif are read without their extra bands"):
        assert_array_equal(pixels([infrared, paths[1]]), pixels(photos[:2]))
    with pytest.raises(ValueError, match=r"bands\.tif: it has 4 bands"):
        pixels([write_tiff(tmp_path / "bands.tif", X), paths[1]])


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "tiff_lzw"), ("P", "tiff_lzw"), ("L", "jpeg"), ("RGB", "jpeg"), ("1", "group4")],
)
def test_usual_compressions_of_tiff(photos, tmp_path, mode, compression):
    image = Image.fromarray(photos[0]).convert(mode)
    options = {"quality": 100} if compression == "jpeg" else {}
    path = save(image, tmp_path / "a.tif", compression=compression, **options)
    expected = pixels([save(image, tmp_path / "a.png")] * 2)
    assert_allclose(pixels([path] * 2), expected, atol=5 if options else 0)


@pytest.mark.parametrize("bigtiff", [False, True])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
@pytest.mark.parametrize("dtype", ["?", "u1", "u2"])
def test_big_endian_grey(tmp_path, dtype, photometric, bigtiff):
    white = 65535 if dtype == "u2" else 255
    X = white * np.random.RandomState(0).randint(2, size=(20, 24, 1))
    samples = (X if photometric == "minisblack" else white - X).astype(dtype)
    options = {"photometric": photometric, "byteorder": ">", "bigtiff": bigtiff}
    path = write_tiff(tmp_path / "a.tif", samples, **options)
    assert_allclose(pixels([path] * 2), pixels([X] * 2), atol=1e-2)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("alpha", ["assocalpha", "unassalpha"])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
def test_any_alpha_of_a_tiff_lies_on_white(photos, tmp_path, photometric, alpha, planar):
    X = photos[0, ..., : 3 if photometric == "rgb" else 1] // 2
    opacity = np.resize([0, 0.6, 1], (20, 24, 1))
    colour = 255 - X if photometric == "miniswhite" else X
    samples = np.dstack([colour * opacity if alpha == "assocalpha" else colour, 255 * opacity])
    options = {"photometric": photometric, "extrasamples": [alpha], "compression": "zlib"}
    path = write_tiff(tmp_path / "a.tif", samples.round().astype("u1"), planar, **options)
    assert_allclose(pixels([path] * 2), pixels([X * opacity + 255 * (1 - opacity)] * 2), atol=2)


def test_compressed_bands_need_the_extra(tmp_path, monkeypatch):
    X = np.random.RandomState(0).randint(4096, size=(20, 24, 5)).astype("u2")
    path = write_tiff(tmp_path / "a.tif", X, compression="lzw", predictor=True)
    assert_array_equal(pixels([path] * 2), pixels([X] * 2))

    def without_codec(*args, **kwargs):
        raise ValueError("<COMPRESSION.LZW: 5> requires the 'imagecodecs' package")

    monkeypatch.setattr(tifffile.TiffPage, "asarray", without_codec)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(ImportError, match=r"a\.tif: .*pip install .*\[tiff\]"):
        pixels([path] * 2)


@pytest.mark.parametrize("imagej", [False, True])
def test_a_stack_with_one_directory_is_a_stack(photos, tmp_path, imagej):
    tifffile.imwrite(tmp_path / "stack.tif", photos[:6, ..., 0], imagej=imagej, truncate=True)
    with pytest.raises(ValueError, match="several pages"):
        pixels([tmp_path / "stack.tif"] * 2)
    tifffile.imwrite(tmp_path / "one.tif", photos[0], imagej=imagej)
    assert_array_equal(pixels([tmp_path / "one.tif"] * 2), pixels(photos[[0, 0]]))


def test_deep_planes_of_cmyk_are_named(tmp_path):
    path = write_tiff(tmp_path / "a.tif", np.ones((20, 24, 4), "u2"), True, photometric="separated")
    with pytest.raises(ValueError, match=r"a\.tif: its deep, separate planes"):
        pixels([path] * 2)


def test_transparent_floats_are_white(photos, tmp_path):
    X = np.dstack([photos[0] / 255, np.ones((20, 24))])
    X[:5, :, 3] = 0
    path = write_tiff(tmp_path / "a.tif", X, photometric="rgb", extrasamples=[2])
    X[:5] = 1
    assert_allclose(pixels([path] * 2), pixels([X[..., :3]] * 2), atol=1e-5)


def test_one_colour_image_is_not_taken_for_many_narrow_ones(photos, tmp_path):
    model = untrained().fit([save(photo[..., 0], tmp_path / "grey.png") for photo in photos[:2]])
    with pytest.raises(ValueError, match="single colour image"):
        model.transform(photos[0])


def tiff_of(path, *pages):
    """Pages as (picture, NewSubfileType)."""
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for picture, kind in pages:
            picture.save(file, format="TIFF", tiffinfo={254: kind})
            file.newFrame()
    return path


def layered_psd(path, photo):
    layer = struct.pack(">4iH", 0, 0, 0, 0, 0) + b"8BIMnorm\xff\0\0\0" + bytes(4)
    layers = struct.pack(">h", 2) + 2 * layer
    header = b"8BPS" + struct.pack(">H6xHIIHH", 1, 3, *photo.shape[:2], 8, 3) + bytes(8)
    section = struct.pack(">II", len(layers) + 4, len(layers)) + layers
    path.write_bytes(header + section + bytes(2) + photo.transpose(2, 0, 1).tobytes())


def test_files_with_several_pictures_give_the_main_one(photos, tmp_path):
    photo = photos[0] // 64 * 64  # few enough colours for a GIF
    main, other = Image.fromarray(photo), Image.fromarray(photos[1])
    tiff_of(tmp_path / "overviews.tif", (main, 0), (main.reduce(2), 1), (main.reduce(4), 1))
    tiff_of(tmp_path / "unmarked overviews.tif", (main, 0), (main.reduce(2), 0))
    tiff_of(tmp_path / "thumbnail first.tif", (other.reduce(4), 1), (main, 0))
    masked = tiff_of(tmp_path / "mask.tif", (main, 0), (main.convert("1"), 4))
    grey, mask = (struct.pack("<HHIH", 262, 3, 1, meaning) for meaning in (1, 4))
    masked.write_bytes(masked.read_bytes().replace(grey, mask))
    layered_psd(tmp_path / "layers.psd", photo)
    for suffix in ("gif", "png", "webp"):
        save(main, tmp_path / f"film.{suffix}", save_all=True, append_images=[other], lossless=True)
    assert_allclose(pixels(list_images(tmp_path)), pixels([photo] * 8), atol=1e-3)


def test_what_cannot_be_fitted_is_not_listed(photos, paths, tmp_path):
    page = Image.fromarray(photos[0])
    tiff_of(tmp_path / "stack.tif", (page, 0), (page.reduce(2), 1), (page, 0))
    tiff_of(tmp_path / "letter.tif", (page, 2), (page.crop((0, 0, 12, 4)), 2))
    (tmp_path / "huge.png").write_bytes(png(20_000, 20_000))
    (tmp_path / "cut.png").write_bytes(Path(paths[0]).read_bytes()[:-200])
    with pytest.warns(UserWarning, match=r"(?s)4 of 28.*truncated.*limit.*stack\.tif: .*pages"):
        assert list_images(tmp_path) == paths


def test_thumbnails_and_recycle_bins_are_not_listed(photos, tmp_path):
    skipped = ["@eaDir/a.jpg", "#recycle", "$RECYCLE.BIN/S-1", "$Recycle.Bin", "x/__MACOSX"]
    kept = ["#1", "@home", "recycled"]
    for name in (*skipped, *kept):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        save(photos[0], tmp_path / name / "a.jpg")
    assert [Path(path).parent.name for path in list_images(tmp_path)] == kept


@pytest.mark.parametrize("mode", ["RGBA", "P", "1", "I;16"])
def test_strips_give_the_whole_pictures_pixels(tmp_path, mode, monkeypatch):
    noise = Image.fromarray(np.random.RandomState(0).randint(256, size=(203, 210, 4), dtype="u1"))
    picture = noise.convert("L").convert(mode) if mode == "I;16" else noise.convert(mode)
    paths = [save(picture, tmp_path / "a.png")] * 2
    expected = pixels(paths, image_size=16)
    monkeypatch.setattr(pictures, "_PIXELS_PER_STRIP", 4000)
    assert_array_equal(pixels(paths, image_size=16), expected)


def test_svhn_layout(tmp_path):
    X = np.random.RandomState(0).randint(256, size=(32, 32, 3, 4), dtype=np.uint8)
    savemat(tmp_path / "train.mat", {"X": X, "y": [[1], [10], [9], [10]]})
    images, digits = load_svhn(tmp_path / "train.mat")
    assert_array_equal(images[2], X[..., 2])
    assert digits.tolist() == [1, 0, 9, 0]


def test_stl10_layout(tmp_path):
    X = np.random.RandomState(0).randint(256, size=(2, 96, 96, 3), dtype=np.uint8)
    content = b"".join(image[:, :, c].tobytes(order="F") for image in X for c in range(3))
    (tmp_path / "train_X.bin").write_bytes(content)
    (tmp_path / "train_y.bin").write_bytes(bytes([1, 10]))
    (tmp_path / "unlabeled_X.bin").write_bytes(content[:-1])
    images, classes = load_stl10(tmp_path)
    assert_array_equal(images, X)
    assert classes.tolist() == [0, 9]
    with pytest.raises(ValueError, match="truncated"):
        load_stl10(tmp_path, "unlabeled")
