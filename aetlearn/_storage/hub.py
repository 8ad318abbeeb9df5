"""Finding a pretrained model's files, and telling one version of them from another."""

import functools
import hashlib
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tqdm.auto import tqdm

_DIGEST = "sha256:"
_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja"]
_SAFETENSORS = ["model*.safetensors", "*/model*.safetensors"]
_ALWAYS_FETCHED = [*_SETTINGS, *_SAFETENSORS, "*.codes", "*.spm", "*.tokenizer", "*.tiktoken"]
# torch.load reads these with weights_only, which runs no code.
_TORCH_FILES = ["pytorch_model*.bin", "*/pytorch_model*.bin"]
_IGNORED = [".*", "*/.*", "onnx/*", "openvino/*", "coreml/*", "checkpoint-*/*"]
# Tutorials name this owner's models without it, as in "all-MiniLM-L6-v2".
_IMPLIED_OWNER = "sentence-transformers"


class Snapshot(NamedTuple):
    """One version of a model, on disk."""

    folder: Path
    revision: str  # the hub's commit, or the digest of a local folder


class _DelayedBar(tqdm):
    """Shows only for a real download, and not while cached files are looked up."""

    def __init__(self, *args: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "delay": 2})

    def refresh(self, *args: Any, **kwargs: Any) -> None:
        if not self.disable and self.format_dict["elapsed"] >= self.delay:
            super().refresh(*args, **kwargs)


def locate(model: str | os.PathLike[str], revision: str | None = None) -> Snapshot:
    """Find a folder or download a hub id, at a branch, a tag or a commit if one is given."""
    _require_extra()
    if not _is_folder(model):
        return _download(os.fspath(model), revision)
    folder = _model_folder(model)
    digest = _digest(folder, _TORCH_FILES + _SETTINGS + _SAFETENSORS)
    if revision not in (None, digest):
        raise ValueError(f"revision={revision!r}, but the folder {folder} holds {digest}.")
    return Snapshot(folder, digest)


def locate_again(model: str | os.PathLike[str], revision: str, original: str) -> Snapshot:
    """Find exactly the files that :func:`locate` found, or raise.

    A folder may stand in for a hub id. It is compared with ``original``, which is the
    :func:`digest_of` those files, or else the id to fetch them by.
    """
    _require_extra()
    if revision.startswith(_DIGEST):
        snapshot = locate(_model_folder(model))
        if snapshot.revision != revision:
            raise ValueError(
                f"The model in {snapshot.folder} has changed since the fit: it was {revision} and "
                f"is now {snapshot.revision}. Restore its files, or fit again with all later steps."
            )
        return snapshot
    if not _is_folder(model):
        return _download(os.fspath(model), revision)
    folder = _model_folder(model)
    if not original.startswith(_DIGEST):
        original = digest_of(_download(original, revision))
    if _digest_of_files_in_use(folder) != original:
        raise ValueError(
            f"The fit used commit {revision} of a model on the hub, and {folder} does not hold the "
            f"same files. Get them with: hf download ID --revision {revision} --local-dir FOLDER"
        )
    return Snapshot(folder, revision)


@functools.lru_cache(maxsize=8)  # a commit's files do not change
def digest_of(snapshot: Snapshot) -> str:
    """A digest of a model's files, which identifies a copy without network access."""
    is_local = snapshot.revision.startswith(_DIGEST)
    return snapshot.revision if is_local else _digest_of_files_in_use(snapshot.folder)


def _require_extra() -> None:
    for package in "transformers", "sentence_transformers", "huggingface_hub":
        if find_spec(package) is None:
            raise ImportError(
                f"Pretrained models need the package {package}. In a clone of aetlearn, run: "
                'pip install ".[pretrained]"'
            )


def _is_folder(model: str | os.PathLike[str]) -> bool:
    if not isinstance(model, str):
        return True
    has_path_marks = model.startswith((".", "~", "/")) or model.endswith("/") or "\\" in model
    return has_path_marks or model.count("/") > 1 or Path(model).exists()


def _model_folder(model: str | os.PathLike[str]) -> Path:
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
    return folder


def _files(folder: Path, patterns: list[str]) -> list[str]:
    """The matching files of a model and of its modules, which are in subfolders."""
    from huggingface_hub.utils import filter_repo_objects

    paths = [*folder.glob("*"), *folder.glob("*/*")]
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    return sorted(filter_repo_objects(names, allow_patterns=patterns, ignore_patterns=_IGNORED))


def _digest(folder: Path, patterns: list[str]) -> str:
    digest = hashlib.sha256()
    for name in _files(folder, patterns):
        with (folder / name).open("rb") as file:
            digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return _DIGEST + digest.hexdigest()


def _digest_of_files_in_use(folder: Path) -> str:
    return _digest(folder, _ALWAYS_FETCHED + _older_weights(folder))


def _older_weights(folder: Path) -> list[str]:
    """Most models come in both formats, so the older one counts only where it is alone."""
    modules = {path.parent for path in [*folder.glob("config.json"), *folder.glob("*/*.json")]}
    bare = [path for path in modules if not any(path.glob(_SAFETENSORS[0]))]
    return [(path.relative_to(folder) / _TORCH_FILES[0]).as_posix() for path in bare]


def _download(name: str, revision: str | None) -> Snapshot:
    from huggingface_hub import is_offline_mode, snapshot_download

    fetch = functools.partial(
        snapshot_download,
        ignore_patterns=_IGNORED,
        tqdm_class=_DelayedBar,
        local_files_only=is_offline_mode(),  # version 1 would still ask for a commit's file list
    )
    errors = []
    for full_name in [name] if "/" in name else [name, f"{_IMPLIED_OWNER}/{name}"]:
        try:
            folder = Path(str(fetch(full_name, revision=revision, allow_patterns=_ALWAYS_FETCHED)))
            if older := _older_weights(folder):
                # With the settings, since the client warns of patterns that match nothing.
                fetch(full_name, revision=folder.name, allow_patterns=_SETTINGS + older)
            return Snapshot(folder, folder.name)
        except Exception as error:  # the client passes on the errors of its HTTP library
            errors.append(error)
    raise _explained(errors[0], name, revision) from errors[0]


def _explained(error: Exception, name: str, revision: str | None) -> Exception:
    """The client's errors as built-in ones, each with the hub's own reason."""
    from huggingface_hub import errors

    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, errors.RevisionNotFoundError):
        return ValueError(f"The model {name!r} has no revision {revision!r} on the hub.")
    if isinstance(cause, errors.GatedRepoError):
        return PermissionError(
            f"The model {name!r} is gated. Accept its terms on the hub.\n{cause}"
        )
    unknown = status == 404 or isinstance(cause, errors.RepositoryNotFoundError)
    owner = "" if "/" in name else f' An id starts with its owner, as "{_IMPLIED_OWNER}/{name}".'
    if unknown or isinstance(cause, errors.HFValidationError):
        return ValueError(
            f"{name!r} is neither a folder nor a model that the hub offers you.{owner}\n{cause}"
        )
    if status in (401, 403):
        return ValueError(f"The hub refuses you the model {name!r}.{owner}\n{str(cause).strip()}")
    if cause is error and isinstance(error, OSError) and error.errno:  # such as a full disk
        return OSError(error.errno, f"Cannot download {name!r}: {error.strerror}", error.filename)
    wanted = repr(name) + (f" at revision {revision}" if revision else "")
    return ConnectionError(
        f"The model {wanted} is neither a folder nor in the cache, and the hub cannot be reached: "
        f"{cause or error}\nConnect once to download it, or pass a folder that holds it."
    )
