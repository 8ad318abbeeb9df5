"""Finding a pretrained model's files, and telling one version of them from another."""

import functools
import hashlib
import os
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tqdm.auto import tqdm

_DIGEST = "sha256:"
_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja"]
_SAFETENSORS = ["model*.safetensors", "*/model*.safetensors"]
# torch.load reads these with weights_only, which runs no code.
_TORCH_FILES = ["pytorch_model*.bin", "*/pytorch_model*.bin"]
_IGNORED = [".*", "*/.*", "onnx/*", "openvino/*", "coreml/*", "checkpoint-*/*"]


class Snapshot(NamedTuple):
    """One version of a model, on disk."""

    folder: Path
    revision: str  # the hub's commit, or the digest of a local folder


class _LateBar(tqdm):
    """Shows only for a real download, and not while cached files are looked up."""

    def __init__(self, *args: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "delay": 2})

    def refresh(self, *args: Any, **kwargs: Any) -> None:
        if not self.disable and self.format_dict["elapsed"] >= self.delay:
            super().refresh(*args, **kwargs)


def _require_extra() -> None:
    for package in "transformers", "sentence_transformers", "huggingface_hub":
        if find_spec(package) is None:
            raise ImportError(
                f"Pretrained models need the package {package}. In a clone of aetlearn, run: "
                'pip install ".[pretrained]"'
            )


def locate(model: str | os.PathLike[str], revision: str | None = None) -> Snapshot:
    """Find a folder or download a hub id, at a branch, a tag or a commit if one is given."""
    _require_extra()
    if not (_is_no_hub_id(model) or Path(model).exists()):
        return _download(os.fspath(model), revision)
    snapshot = _read_folder(model)
    if revision not in (None, snapshot.revision):
        raise ValueError(
            f"revision={revision!r}, but the folder {snapshot.folder} holds {snapshot.revision}."
        )
    return snapshot


def locate_again(model: str | os.PathLike[str], revision: str) -> Snapshot:
    """Find the very files that :func:`locate` found, or refuse."""
    _require_extra()
    if not is_digest(revision):
        if _is_no_hub_id(model):
            raise ValueError(
                f"The fit used commit {revision} of a model on the hub, and the folder {model} "
                "cannot be checked against it. Fit again, or set model back to the hub id."
            )
        return _download(os.fspath(model), revision)
    snapshot = _read_folder(model)
    if snapshot.revision != revision:
        raise ValueError(
            f"The model in {snapshot.folder} has changed since the fit: it was {revision} and is "
            f"now {snapshot.revision}. Restore its files, or fit again with all later steps."
        )
    return snapshot


def is_digest(revision: str) -> bool:
    """Whether a revision is that of a folder."""
    return revision.startswith(_DIGEST)


def _is_no_hub_id(model: str | os.PathLike[str]) -> bool:
    if not isinstance(model, str):
        return True
    has_path_marks = model.startswith((".", "~", "/")) or model.endswith("/") or "\\" in model
    return has_path_marks or model.count("/") > 1


def _read_folder(model: str | os.PathLike[str]) -> Snapshot:
    folder = Path(model).expanduser().resolve()
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Name the folder that holds the model.")
    if not folder.is_dir():
        raise FileNotFoundError(
            f"The model folder {folder} does not exist. If it has moved, give its new place "
            "with set_params, as model or encoder."
        )
    if not _files(folder, _SAFETENSORS + _TORCH_FILES):
        raise ValueError(
            f"{folder} holds no model.safetensors or pytorch_model.bin. Write the model there "
            "with its save_pretrained method."
        )
    names = _files(folder, _SETTINGS + _SAFETENSORS + _TORCH_FILES)
    digest = hashlib.sha256()
    for name in names:
        with (folder / name).open("rb") as file:
            digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return Snapshot(folder, _DIGEST + digest.hexdigest())


def _files(folder: Path, patterns: list[str]) -> list[str]:
    """The matching files of a model and of its modules, which lie a folder down."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    names = (path.relative_to(folder).as_posix() for path in paths if path.is_file())
    return sorted(
        name
        for name in names
        if any(fnmatchcase(name, pattern) for pattern in patterns)
        and not any(fnmatchcase(name, pattern) for pattern in _IGNORED)
    )


def _download(name: str, revision: str | None) -> Snapshot:
    from huggingface_hub import is_offline_mode, snapshot_download

    fetch = functools.partial(
        snapshot_download,
        name,
        ignore_patterns=_IGNORED,
        tqdm_class=_LateBar,
        local_files_only=is_offline_mode(),  # version 1 would still ask for a commit's file list
    )
    try:
        folder = Path(str(fetch(revision=revision, allow_patterns=_SETTINGS + _SAFETENSORS)))
        # Most models come in both formats, so the older one is fetched only where it is alone.
        modules = {path.parent for path in [*folder.glob("config.json"), *folder.glob("*/*.json")]}
        bare = [path for path in modules if not any(path.glob("model*.safetensors"))]
        patterns = [(path.relative_to(folder) / _TORCH_FILES[0]).as_posix() for path in bare]
        if patterns:
            # With the settings, since the client warns of patterns that match nothing.
            fetch(revision=folder.name, allow_patterns=_SETTINGS + patterns)
    except Exception as error:  # the client passes on the errors of its HTTP library
        raise _explained(error, name, revision) from error
    return Snapshot(folder, folder.name)


def _explained(error: Exception, name: str, revision: str | None) -> Exception:
    from huggingface_hub import errors

    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, errors.RevisionNotFoundError):
        return ValueError(f"The model {name!r} has no revision {revision!r} on the hub.")
    if isinstance(cause, errors.GatedRepoError):
        return PermissionError(
            f"The model {name!r} is gated. Accept its terms on the hub, then run: hf auth login"
        )
    if isinstance(cause, errors.HFValidationError) or status in (401, 403, 404):
        return ValueError(
            f"{name!r} is neither a folder nor a model that the hub offers you. Check the "
            'spelling, as in "facebook/dinov2-small". For a private model, run: hf auth login'
        )
    if cause is error and isinstance(error, OSError) and error.errno:  # such as a full disk
        return OSError(error.errno, f"Cannot download {name!r}: {error.strerror}", error.filename)
    wanted = repr(name) + (f" at revision {revision}" if revision else "")
    return ConnectionError(
        f"The model {wanted} is neither a folder nor in the cache, and the hub cannot be reached: "
        f"{cause or error}\nConnect once to download it, or pass a folder that holds it."
    )
