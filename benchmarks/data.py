"""The benchmarks' data.

The folder ``$AETLEARN_DATA`` holds ``collections/*.npz``, and ``mnist.npz`` and ``cifar10.npz``
(keys ``x_train``, ``y_train``, ``x_test``, ``y_test``). Without it those two come from OpenML.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer, StandardScaler, normalize, scale
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from aetlearn import PretrainedFeaturizer
from aetlearn.datasets import list_images

CACHE = Path(__file__).parents[1] / "build"
BUNDLED = ("iris", "wine", "breast_cancer", "digits")
TEXTS = ("stackoverflow", "searchsnippets", "tweet", "banking77")
TEXTS_TO_EMBED = {
    "agnews": "all-MiniLM-L6-v2",
    "clinc150": "all-MiniLM-L6-v2",
    "massive_intent": "all-MiniLM-L6-v2",
    "thucnews": "paraphrase-multilingual-MiniLM-L12-v2",
}
EMBEDDINGS = (*TEXTS, *TEXTS_TO_EMBED, "stl10", "arxiv", "imagen")
MEASUREMENTS = (
    "pbmc",
    "isolet",
    "pendigits",
    "letter",
    "dna",
    "glass",
    "shuttle",
    "zeisel",
    "mfeat",
    "satimage",
    "lymphoma",
)
VECTORS = (*BUNDLED, *MEASUREMENTS, *EMBEDDINGS)
WORDS = (*TEXTS, "agnews", "r8")
IMAGES = ("coil20", "orl", "neu", "wbc", "pneumonia", "gtsrb", "omniglot")
STANDARDISED = ("wine", "breast_cancer", "glass", "shuttle")  # as a user would


def _logs_of_shares(counts: np.ndarray) -> np.ndarray:
    return np.log1p(normalize(counts, "l1") * np.median(counts.sum(1)))


# What an expert would put in front of a peer. We get these sets as they are.
_PEER_STEPS = {
    "mfeat": (StandardScaler(),),
    "zeisel": (FunctionTransformer(_logs_of_shares), PCA(50, random_state=0)),
}


class NotMeasured(Exception):
    """A trial lacks something that it needs."""


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any = None
    y_test: Any = None
    text: list[str] | None = None
    embedded: bool = False  # the peers then get rows of unit length
    peer_steps: tuple = ()

    @property
    def n_classes(self) -> int:
        return len(np.unique(self.y[self.y != -1]))  # -1 marks noise

    def first(self, n_train: int | None, n_test: int | None = None) -> "Data":
        return Data(self.X[:n_train], self.y[:n_train], self.X_test[:n_test], self.y_test[:n_test])

    def split(self, cut: int) -> "Data":
        return Data(self.X[:cut], self.y[:cut], self.X[cut:], self.y[cut:])

    def rows(self, chosen: np.ndarray) -> "Data":
        return Data(
            self.X[chosen], self.y[chosen], embedded=self.embedded, peer_steps=self.peer_steps
        )

    def words(self) -> "Data":
        return Data(TfidfVectorizer().fit_transform(self.text), self.y)


def own_folder() -> Path | None:
    folder = os.environ.get("AETLEARN_DATA")
    return Path(folder, "collections").resolve() if folder else None


def read_collection(path: Path) -> Data:
    try:
        with np.load(path) as file:
            if missing := {"x", "y"} - set(file):
                raise ValueError(f"it lacks {sorted(missing)}, and has {list(file)}")
            X, y, text = file["x"], column_or_1d(file["y"]), file.get("text")
        X = check_array(X, allow_nd=True, input_name="x")
        check_classification_targets(y := y.astype(str) if y.dtype.kind == "S" else y)
        check_consistent_length(X, y, text)
        if X.ndim > 4 or len(np.unique(y)) < 2:
            raise ValueError(f"x has shape {X.shape}, and y has {len(np.unique(y))} classes")
        if text is not None:
            text = column_or_1d(np.char.decode(text, "utf-8") if text.dtype.kind == "S" else text)
    except Exception as error:  # NumPy and zipfile have many ways to say that a file is broken
        raise ValueError(
            f"{path} is malformed: {error}\nIt needs x (vectors or images), y (each row's class, "
            "two or more in all) and optionally text, as arrays of numbers or str, not of objects."
        ) from error
    X = X if X.ndim > 2 and X.dtype == np.uint8 else X.astype(np.float32)
    y, text = np.unique(y, return_inverse=True)[1], None if text is None else list(map(str, text))
    return Data(X, y, text=text, embedded=text is not None and X.ndim == 2)


def shared_file(relative: str) -> Path:
    if not (folder := own_folder()) or not (folder.parent / relative).exists():
        raise NotMeasured(f"there is no $AETLEARN_DATA/{relative}")
    return folder.parent / relative


@cache
def collection(name: str) -> Data:
    if name in BUNDLED:
        found = Data(*getattr(datasets, f"load_{name}")(return_X_y=True))
    elif name in (*TEXTS_TO_EMBED, "r8"):
        found = _embedded(name)
    else:
        found = read_collection(shared_file(f"collections/{name}.npz"))
    if name in (*BUNDLED, *STANDARDISED):
        X = np.float64(found.X)
        found = found._replace(X=np.float32(scale(X) if name in STANDARDISED else X))
    return found._replace(embedded=name in EMBEDDINGS, peer_steps=_PEER_STEPS.get(name, ()))


def texts(name: str) -> Data:
    if name in TEXTS:
        return collection(name)
    frame = pd.read_csv(shared_file(f"texts/{name}.csv.gz"), keep_default_na=False)
    return Data(None, pd.factorize(frame["class"])[0], text=frame["text"].tolist())


def _embedded(name: str) -> Data:
    found = texts(name)
    if name not in TEXTS_TO_EMBED:
        return found
    if not (path := CACHE / "embedded" / f"{name}.npy").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        model = PretrainedFeaturizer(f"sentence-transformers/{TEXTS_TO_EMBED[name]}")
        np.save(path, model.fit_transform(found.text))
    return found._replace(X=np.load(path))


def table(name: str) -> Data:
    frame = pd.read_csv(shared_file(f"tables/{name}.csv"))
    return Data(frame.drop(columns="class"), pd.factorize(frame["class"])[0])


def encoded_by_hand(raw: Data) -> Data:
    """As a user writes it: median imputation, standardisation, one-hot encoding and no ids."""
    X = raw.X.dropna(axis=1, how="all")
    numbers, others = X.select_dtypes("number"), X.select_dtypes(exclude="number")
    parts = [scale(numbers.fillna(numbers.median()))] if numbers.size else []
    parts += [pd.get_dummies(each) for _, each in others.items() if each.nunique() <= 50]
    return Data(np.hstack(parts, dtype=np.float32), raw.y)


def names_in(folder: str) -> list[str]:
    found = own_folder()
    return sorted(path.stem for path in (found.parent / folder).glob("*")) if found else []


@cache
def shape(name: str) -> Data:
    with np.load(shared_file(f"shapes/{name}.npz")) as file:
        return Data(np.float32(file["x"]), file["y"])


@cache
def images(name: str) -> Data:
    if folder := os.environ.get("AETLEARN_DATA"):
        with np.load(Path(folder, f"{name}.npz")) as file:
            parts = (file[key] for key in ("x_train", "y_train", "x_test", "y_test"))
            return Data(*(part if part.ndim > 2 else part.ravel().astype(int) for part in parts))
    openml_name = {"mnist": "mnist_784", "cifar10": "CIFAR_10"}[name]
    X, y = datasets.fetch_openml(openml_name, version=1, return_X_y=True, as_frame=False)
    X = X.reshape(-1, 28, 28) if name == "mnist" else X.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Data(X.astype(np.uint8), y.astype(int)).split(-10_000)


@cache
def newsgroups_counts(stripped: bool = False, n_words: int = 20_000) -> Data:
    remove = ("headers", "footers", "quotes") * stripped
    texts, y = datasets.fetch_20newsgroups(subset="all", remove=remove, return_X_y=True)
    counts = CountVectorizer(stop_words="english", max_df=0.5, min_df=5, max_features=n_words)
    return Data(counts.fit_transform(texts), y, text=texts)


@cache
def newsgroups(stripped: bool = False) -> Data:
    counts = newsgroups_counts(stripped)
    return counts._replace(X=TfidfTransformer(sublinear_tf=True).fit_transform(counts.X))


@cache
def newsgroups_lsa() -> Data:
    X, y, *_ = newsgroups()
    return Data(normalize(TruncatedSVD(100, random_state=0).fit_transform(X)), y)


def labelled_folder(options: Any, flag: str) -> Data:
    """Photos in a subfolder for each class, shuffled, with a third held out."""
    if not (folder := getattr(options, flag)):
        raise NotMeasured(f"it needs --{flag} FOLDER")
    paths = np.random.RandomState(0).permutation(list_images(folder))[: options.rows]
    return Data(paths, np.array([Path(p).parent.name for p in paths])).split(2 * len(paths) // 3)


def skewed(whole: Data, seed: int) -> Data:
    """Classes in random order, shrinking geometrically from 900 rows to 30."""
    rng, sizes = np.random.RandomState(seed), np.geomspace(900, 30, whole.n_classes).round()
    pairs = zip(rng.permutation(whole.n_classes), sizes.astype(int), strict=True)
    parts = [rng.permutation(np.flatnonzero(whole.y == label))[:n] for label, n in pairs]
    return whole.rows(np.concatenate(parts))


def with_rare_classes(whole: Data, seed: int) -> tuple[Data, np.ndarray]:
    """Shrink a fifth of the classes until together they are 2% of the rows, and mark those."""
    rng = np.random.RandomState(seed)
    rare = np.isin(whole.y, rng.permutation(whole.n_classes)[: max(1, round(whole.n_classes / 5))])
    kept = ~rare
    kept[rng.permutation(np.flatnonzero(rare))[: max(1, round(kept.sum() / 49))]] = True
    return whole.rows(kept), rare[kept]


def keep_labels(y: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    """Mark all other rows -1. A class keeps at least one label, and else at most 40% of them."""
    order, few = np.random.RandomState(seed).permutation(len(y)), np.full(len(y), -1)
    for label in np.unique(y):
        members = order[y[order] == label]
        few[members[: np.clip(int(0.4 * len(members)), 1, per_class)]] = label
    return few
