"""Finding image files, and reading the papers' data sets from their published files."""

import os
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from ._checks import check_choice
from ._modalities.images.files import find_unreadable

__all__ = ["list_images", "load_stl10", "load_svhn"]

# Pictures that Pillow has no decoder for. Some raw formats pass for TIFF and show a thumbnail.
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}
_PLUGIN_SUFFIXES = {".avif", ".heic", ".heif", ".jxl"}
# Pillow knows these extensions, but they are documents, films or data.
_OTHER_SUFFIXES = {".bufr", ".eps", ".grib", ".h5", ".hdf", ".mpeg", ".mpg", ".pdf", ".ps"}
# Thumbnails, deleted files and snapshots of network drives and operating systems, in lower case.
_SYSTEM_FOLDERS = {
    "#recycle", "#snapshot", "$recycle.bin", "@eadir", "@recently-snapshot", "@recycle",
    "@sharebin", "@tmp", "@transcode", "@__thumb", "__macosx", "lost+found", "network trash folder",
    "recycler", "system volume information", "temporary items", "~snapshot",
}  # fmt: skip
_MAX_FILES_IN_WARNING = 10


def list_images(folder: str | os.PathLike[str]) -> list[str]:
    """List the pictures in a folder and its subfolders, ready to be an ``X``.

    Files count as pictures by their extension, in any case. Hidden files and folders are
    skipped, as are the thumbnails and recycle bins of drives, such as ``@eaDir``. Each picture is
    decoded once, and those that cannot be read are left out with a warning: HEIC and raw files,
    truncated ones, stacks of pages and those over the limits in :doc:`/data`.

    Parameters
    ----------
    folder : str or path
        Links to other folders are followed.

    Returns
    -------
    paths : list of str
        Sorted.
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        error = NotADirectoryError if root.exists() else FileNotFoundError
        raise error(f"{root} is not a folder.")
    suffixes = {*Image.registered_extensions(), *_RAW_SUFFIXES, *_PLUGIN_SUFFIXES} - _OTHER_SUFFIXES
    found = sorted(str(path) for path in _walk(root, set()) if path.suffix.lower() in suffixes)
    if not found:
        warnings.warn(f"There are no pictures in {root}.", stacklevel=2)
    failed: dict[str, object] = {
        path: "it is a raw file" for path in found if Path(path).suffix.lower() in _RAW_SUFFIXES
    }
    failed |= find_unreadable([path for path in found if path not in failed])
    if failed:
        lines = [f"  {path}: {failed[path]}" for path in sorted(failed)[:_MAX_FILES_IN_WARNING]]
        warnings.warn(
            f"{len(failed)} of {len(found)} pictures in {root} were left out because they cannot "
            "be read. Repair them, or convert them to JPEG or PNG. Among them:\n"
            + "\n".join(lines),
            stacklevel=2,
        )
    return [path for path in found if path not in failed]


def _walk(folder: Path, seen: set[Path]) -> list[Path]:
    if folder.resolve() in seen:
        return []
    seen.add(folder.resolve())
    entries = sorted(path for path in folder.iterdir() if not _is_hidden(path.name))
    return [file for path in entries for file in (_walk(path, seen) if path.is_dir() else [path])]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def load_svhn(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Read one of SVHN's files of cropped digits, such as ``train_32x32.mat``.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    X : ndarray of shape (n_samples, 32, 32, 3), uint8
        The images.
    y : ndarray of shape (n_samples,)
        The digits. The file's label 10 becomes 0.
    """
    content = loadmat(os.fspath(path))
    if "y" not in content or np.shape(content.get("X", ()))[:3] != (32, 32, 3):
        raise ValueError(f"{path} is not an SVHN file: it needs X of shape (32, 32, 3, n) and y.")
    images = content["X"].reshape(32, 32, 3, -1).transpose(3, 0, 1, 2)
    return np.ascontiguousarray(images), content["y"].ravel().astype(np.int64) % 10


def load_stl10(
    folder: str | os.PathLike[str], subset: str = "train"
) -> tuple[np.ndarray, np.ndarray]:
    """Map one part of STL-10's binary files into memory.

    Parameters
    ----------
    folder : str or path
        The folder with ``train_X.bin`` and the others.
    subset : {"train", "test", "unlabeled"}, default="train"
        The part.

    Returns
    -------
    X : memmap of shape (n_samples, 96, 96, 3), uint8
        The images, read-only.
    y : ndarray of shape (n_samples,)
        The classes from 0 to 9, or -1 for the unlabelled part.
    """
    check_choice("subset", subset, ("train", "test", "unlabeled"))
    path = Path(folder, f"{subset}_X.bin")
    values = np.memmap(path, dtype=np.uint8, mode="r")
    if len(values) % (3 * 96 * 96):
        raise ValueError(f"{path} is truncated: it does not hold a whole number of images.")
    images = values.reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1)  # stored column by column
    if subset == "unlabeled":
        return images, np.full(len(images), -1)
    labels = np.fromfile(Path(folder, f"{subset}_y.bin"), dtype=np.uint8).astype(np.int64) - 1
    if len(labels) != len(images):
        raise ValueError(f"{path} holds {len(images)} images, but there are {len(labels)} labels.")
    return images, labels
