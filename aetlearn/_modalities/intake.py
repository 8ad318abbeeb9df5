"""Detecting the kind of X, and turning it into a source of batches and a description."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from .._checks import unless_auto
from .._data.containers import MixedImages, Paths, unpack
from .._data.dense import ArraySource, ImageListSource, far_offsets
from .._data.frames import as_frame
from .._data.lazy import from_sparse
from .._data.source import InputSpec, Source
from ..preprocessing import TableEncoder, TextEncoder
from .images.files import FileSource, read_headers, shared_channels
from .images.layout import (
    channels_first_shape,
    fold,
    has_channels_last,
    to_channels_first,
)
from .images.sizing import given_size, training_size
from .tables.columns import Column, read_columns
from .tables.detection import is_mixed, is_table_of_numbers, refuse_records
from .tables.mapping import NoUsableColumnError
from .tables.schema import read_table, refuse_wrong_separator
from .tables.source import TableSource
from .tables.sparse import is_table
from .texts.documents import (
    DocumentSource,
    canonical,
    columns_in_use,
    warn_if_no_words_are_shared,
)
from .texts.strings import holds_texts, refuse_written_numbers, texts_in

_DENSE_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Intake:
    """How one estimator reads its X."""

    estimator_name: str
    images_only: bool
    image_shape: tuple[int, ...] | None = None
    channel_axis: str | int = "auto"
    labeled: bool = False
    table_encoder: TableEncoder = field(default_factory=TableEncoder)  # cloned for each fit
    # Whether numbers must reach the network column by column, as for the user's own module.
    keeps_numbers: bool = False

    def for_fit(
        self, X: Any, image_size: str | int | tuple[int, int], auto_sides: tuple[int, int]
    ) -> tuple[Source, InputSpec]:
        """Take the input of a fit."""

        def network_shape(channels: int, sizes: Any) -> tuple[int, ...]:
            return channels, *training_size(np.array(sizes), image_size, auto_sides)

        given_size(image_size)  # refused before anything is read
        if not self.images_only and (taken := self._table_or_texts(X)):
            return taken
        given, X = X, unpack(X, self.images_only)
        if isinstance(X, Paths):
            headers = read_headers(X)
            shape = network_shape(shared_channels(headers), [header.size for header in headers])
            return FileSource(X, headers, shape), InputSpec("images", shape)
        if isinstance(X, MixedImages):
            shapes, last = self._listed_shapes(X)
            shape = network_shape(shapes[0][0], [each[1:] for each in shapes])
            return ImageListSource(X, last, shape), InputSpec("images", shape, channels_last=last)
        if sp.issparse(X):
            if self.image_shape is not None:
                raise TypeError("Sparse rows are documents, so image_shape must be None.")
            matrix = canonical(X)
            if is_table(matrix):
                return self._numbers(given, from_sparse(X))
            warn_if_no_words_are_shared(matrix)
            columns = columns_in_use(matrix, self.labeled)
            spec = InputSpec("documents", (len(columns),), X.shape[1:], columns=columns)
            return DocumentSource(matrix, columns), spec
        if self.image_shape is None and not self.images_only and _is_flat(X):
            return self._numbers(given, _as_rows(X))
        folded = fold(X, self.image_shape)
        last = folded.ndim == 3 or has_channels_last(folded.shape[1:], self.channel_axis)
        images = to_channels_first(folded, last)
        shape = network_shape(images.shape[1], [images.shape[2:]])
        spec = InputSpec("images", shape, X.shape[1:], images.shape[1:], last)
        return ArraySource(images, shape), spec

    def for_predict(self, X: Any, spec: InputSpec) -> Source:
        """Take input for a fitted estimator."""
        if spec.reader is not None:
            return spec.reader._read(X, self.estimator_name)
        X = unpack(X, self.images_only)
        if spec.kind == "images":
            return self._images_like(X, spec)
        if isinstance(X, Paths) and holds_texts(X):
            raise ValueError(
                f"X holds texts, but {self.estimator_name} was fitted on rows of "
                "numbers. Pass those instead, and to describe_clusters as its vectors."
            )
        if isinstance(X, Paths | MixedImages) or not _is_flat(X):
            raise ValueError(
                f"X holds images, but {self.estimator_name} was fitted on {spec.kind}."
            )
        assert spec.row_shape is not None
        X = _as_rows(X)
        self._check_width(X.shape[1], spec.row_shape[0])
        if spec.columns is not None:
            return DocumentSource(_as_documents(X), spec.columns)
        return ArraySource(from_sparse(X) if sp.issparse(X) else X, spec.shape, spec.offset)

    def for_partial_fit(self, X: Any, spec: InputSpec) -> tuple[Source, InputSpec]:
        """Take input for further training. Its new words join the vocabulary."""
        if spec.kind == "texts":
            reader, counts = spec.reader._extended(X, self.estimator_name, self.labeled)
            return counts, _with_text_encoder(spec, reader)
        source = self.for_predict(X, spec)
        if spec.columns is None:
            return source, spec
        matrix = _as_documents(unpack(X, self.images_only))
        columns = columns_in_use(matrix, self.labeled, spec.columns)
        return DocumentSource(matrix, columns), replace(
            spec, shape=(len(columns),), columns=columns
        )

    def for_update(self, X: Any, spec: InputSpec) -> tuple[Source, InputSpec]:
        """As ``for_partial_fit``, and a table's new categories get columns too."""
        if spec.kind == "tables":
            reader, source = spec.reader._extended(X, self.estimator_name)
            return source, replace(spec, shape=source.shape, reader=reader)
        return self.for_partial_fit(X, spec)

    def _table_or_texts(self, X: Any) -> tuple[Source, InputSpec] | None:
        refuse_wrong_separator(X)
        if (texts := texts_in(X)) is None:
            refuse_records(X)
        kinds = unless_auto(self.table_encoder.column_kinds, {})
        if kinds or unless_auto(self.table_encoder.column_weights, {}):
            if as_frame(X) is None and not (isinstance(X, np.ndarray) and X.ndim == 2):
                name = "column_kinds" if kinds else "column_weights"
                raise TypeError(f"{name} needs a frame, but X is a {type(X).__name__}.")
            return self._table(X, kinds)
        if texts is not None:
            if as_frame(X) is None or len(getattr(X, "shape", ())) < 2:
                refuse_written_numbers(texts)
                reader = TextEncoder()
                counts = reader._fit_texts(texts, self.labeled)
                return counts, _with_text_encoder(InputSpec("texts", ()), reader)
            # A single column of strings is text, however short, unless it holds numbers or dates.
            (column,) = read_columns(X)
            return self._table(X, {} if column.levels is None else {column.name: "text"})
        return self._table(X, {}) if is_mixed(X) else None

    def _table(self, X: Any, kinds: dict[Any, str]) -> tuple[Source, InputSpec]:
        """If only text columns have a weight, and the user gave none, they are read as texts."""
        columns, encoder = read_table(X, kinds), clone(self.table_encoder)
        weights = unless_auto(encoder.column_weights, {})
        used = [column for column in columns if column.kind != "ignore"]
        if weights or not _are_texts(used):
            fitted = encoder._fit_columns(columns, self.labeled).column_weights_
            used = [column for column in used if fitted[column.name]]
        if any(weights.values()) or not _are_texts(used):
            source = TableSource(used, encoder.mapping_)
            return source, InputSpec("tables", source.shape, (len(columns),), reader=encoder)
        reader = TextEncoder()
        counts = reader._fit_columns(columns, used, self.labeled)
        return counts, _with_text_encoder(InputSpec("texts", (), (len(columns),)), reader)

    def _numbers(self, given: Any, X: Any) -> tuple[Source, InputSpec]:
        if not self.keeps_numbers and is_table_of_numbers(X):
            with suppress(NoUsableColumnError):
                # A frame has the columns' names, unless its one column held the vectors.
                is_named = getattr(as_frame(given), "shape", None) == X.shape
                return self._table(given if is_named else X[:], {})
        spec = InputSpec("vectors", X.shape[1:], X.shape[1:], offset=far_offsets(X))
        return ArraySource(X, spec.shape, spec.offset), spec

    def _images_like(self, X: Any, spec: InputSpec) -> Source:
        if sp.issparse(X):
            raise TypeError(f"X is sparse, but {self.estimator_name} was fitted on images.")
        if isinstance(X, Paths):
            headers = read_headers(X)
            if spec.shape[0] not in (1, 3):
                self._check_channels(shared_channels(headers), spec)
            return FileSource(X, headers, spec.shape)
        if isinstance(X, MixedImages):
            shapes, last = self._listed_shapes(X)
            if not (X.like_files and (shapes[0][0], spec.shape[0]) == (1, 3)):
                self._check_channels(shapes[0][0], spec)
            return ImageListSource(X, last, spec.shape)
        if spec.image_shape is not None and (X.ndim == 2 or X.shape[1:] == spec.row_shape):
            self._check_width(math.prod(X.shape[1:]), math.prod(spec.image_shape))
            channels, *size = spec.image_shape
            folded = X.reshape(
                len(X), *((*size, channels) if spec.channels_last else spec.image_shape)
            )
            return ArraySource(to_channels_first(folded, spec.channels_last), spec.shape)
        if _is_one_colour_image(X.shape) and spec.shape[2] > spec.shape[1] / 4:
            raise ValueError(
                f"X has shape {X.shape}, like a single colour image, and unlike the images that "
                f"{self.estimator_name} was fitted on. Pass a single image as [image]."
            )
        folded = fold(X, self.image_shape if X.ndim == 2 else None)
        last = folded.ndim == 3 or has_channels_last(folded.shape[1:], self.channel_axis)
        images = to_channels_first(folded, last)
        self._check_channels(images.shape[1], spec)
        if spec.image_shape not in (None, images.shape[1:]):
            raise ValueError(
                f"X has images of shape {images.shape[1:]} (channels, height, width), but "
                f"{self.estimator_name} was fitted on {spec.image_shape}."
            )
        return ArraySource(images, spec.shape)

    def _listed_shapes(self, X: MixedImages) -> tuple[list[tuple[int, ...]], bool]:
        """Each image's (c, h, w), and whether channels come last, which the largest shows best."""
        largest = max(X.shapes, key=lambda shape: (len(shape), math.prod(shape)))
        last = len(largest) == 2 or has_channels_last(largest, self.channel_axis)
        shapes = [channels_first_shape(shape, last) for shape in X.shapes]
        for row, shape in enumerate(shapes):
            if shape[0] != shapes[0][0]:
                raise ValueError(
                    f"The images differ in their number of channels: row 0 has {shapes[0][0]} "
                    f"and row {row} has {shape[0]}."
                )
        return shapes, last

    def _check_width(self, found: int, expected: int) -> None:
        if found != expected:
            raise ValueError(
                f"X has {found} features, but {self.estimator_name} is expecting {expected} "
                "features as input."
            )

    def _check_channels(self, found: int, spec: InputSpec) -> None:
        if found != spec.shape[0]:
            raise ValueError(
                f"X has images of another shape than at fit: {found} channels, where "
                f"{self.estimator_name} is expecting {spec.shape[0]}."
            )


def spec_state(spec: InputSpec) -> dict[str, Any]:
    """The spec as plain values, which checksums cover and migrations can change."""
    return vars(spec) | {"reader": spec.reader and spec.reader._state()}


def spec_from_state(state: dict[str, Any]) -> InputSpec:
    """Undo :func:`spec_state`."""
    if (reader := state["reader"]) is not None:
        encoder = TextEncoder if reader["class"] == "TextEncoder" else TableEncoder
        state = state | {"reader": encoder._from_state(reader)}
    return InputSpec(**state)


def _are_texts(columns: list[Column]) -> bool:
    return {column.kind for column in columns} == {"text"}


def _with_text_encoder(spec: InputSpec, reader: TextEncoder) -> InputSpec:
    n_words = len(reader.idf_)
    return replace(spec, shape=(n_words,), columns=np.arange(n_words), reader=reader)


def _is_flat(X: Any) -> bool:
    """A model that is called on one row at a time gives each vector as a batch of one."""
    return X.shape[1:-1] in ((), (1,))


def _as_rows(X: Any) -> Any:
    return X if X.ndim == 2 else X.reshape(len(X), X.shape[2])


def _is_one_colour_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (3, 4) and shape[1] > 4 * shape[2]


def _as_documents(X: Any) -> sp.csr_array:
    if sp.issparse(X):
        return canonical(X)
    step = max(1, _DENSE_VALUES_AT_ONCE // X.shape[1])
    parts = [sp.csr_array(X[start : start + step]) for start in range(0, len(X), step)]
    return canonical(sp.vstack(parts))
