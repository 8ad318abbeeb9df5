"""A sparse matrix as a source."""

import math
import warnings
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from ..._data.source import Source, spread_rows
from ..._sparse import SparseRows

_N_MOST_FREQUENT_WORDS, _ROWS_PER_REQUIRED_USE = 20_000, 5000
_MIN_DOCUMENTS_TO_JUDGE = 15
_MIN_LONG_ROW = 100  # entries; a few short texts over few words can fill a matrix too
# Between these densities, this much is added to the idf, or columns that are always filled would
# get no weight.
_IDF_OFFSET = (0.1, 0.3), (0.0, 5.0)


def canonical(matrix: sp.spmatrix | sp.sparray) -> sp.csr_array:
    """Copy any sparse matrix to sorted float32 CSR without duplicates or stored zeros."""
    with np.errstate(over="ignore"):
        if matrix.format == "csr":  # astype would make two more matrices on the way
            parts = matrix.data.astype(np.float32), matrix.indices.copy(), matrix.indptr.copy()
            result = sp.csr_array(parts, matrix.shape)
        else:
            result = sp.csr_array(matrix.astype(np.float32))
    result.sum_duplicates()
    if not result.data.all():
        result.eliminate_zeros()
    if not np.isfinite(result.data).all():
        entry = np.flatnonzero(~np.isfinite(result.data))[0]
        cause = "NaN" if np.isnan(result.data[entry]) else "infinity or a value beyond float32"
        row = np.searchsorted(result.indptr, entry, side="right") - 1
        raise ValueError(f"Input X contains {cause} in row {row}. Impute or drop it.")
    return result


def columns_in_use(
    matrix: sp.csr_array, labeled: bool, known: np.ndarray | None = None
) -> np.ndarray:
    """List the columns to keep, after the ``known`` ones.

    Without labels a word must be in two documents, or it relates none to another. Each word costs
    time in every step, so all but the most frequent must be in one of every 5,000 documents.
    """
    columns, uses = np.unique(matrix.indices, return_counts=True)
    common = uses >= matrix.shape[0] // _ROWS_PER_REQUIRED_USE
    common[np.argsort(-uses, kind="stable")[:_N_MOST_FREQUENT_WORDS]] = True
    shared = columns[common & (uses >= (1 if labeled else 2))].astype(np.int64)
    if known is not None:
        return np.concatenate([known, np.setdiff1d(shared, known)])
    return shared if len(shared) else np.zeros(1, dtype=np.int64)


def warn_if_no_words_are_shared(matrix: sp.csr_array) -> None:
    """Text without spaces gives a vectoriser whole clauses as words, which never recur."""
    _, words, uses = np.unique(matrix.indices, return_inverse=True, return_counts=True)
    used = np.diff(matrix.indptr) > 0
    if used.sum() < _MIN_DOCUMENTS_TO_JUDGE:
        return
    shared = np.diff(np.concatenate([[0], np.cumsum(uses[words] > 1)])[matrix.indptr])[used]
    single = np.mean(uses == 1)
    # Ordinary short texts also have most of their words once, the more so the fewer they are.
    if single >= (0.95 if used.sum() < 100 else 0.85) and np.median(shared) <= 1:
        warnings.warn(
            f"The documents share almost no words: {single:.0%} of the words occur in only one. "
            "For text without spaces, such as Chinese, Japanese or Thai, use character n-grams, "
            'as in TfidfVectorizer(analyzer="char", ngram_range=(1, 3)).',
            stacklevel=2,
        )


class DocumentSource(Source):
    """The chosen columns of a canonical matrix, renumbered from zero."""

    def __init__(self, matrix: sp.csr_array, columns: np.ndarray) -> None:
        # By search, since scipy's column indexing allocates for every column of a hashed matrix.
        # The columns are in order, unless partial_fit has added some.
        order = None if (columns[:-1] < columns[1:]).all() else np.argsort(columns)
        ordered = columns if order is None else columns[order]
        found = np.minimum(ordered.searchsorted(matrix.indices), len(columns) - 1)
        kept = ordered[found] == matrix.indices
        found = found[kept] if order is None else order[found[kept]]
        offsets = kept.nonzero()[0].searchsorted(matrix.indptr)
        self._parts = matrix.data[kept], found, offsets
        self._shape = matrix.shape[0], len(columns)

    @cached_property
    def matrix(self) -> sp.csr_array:
        """Built lazily, since the prediction of one row does not need it."""
        return sp.csr_array(self._parts, self._shape)

    def __len__(self) -> int:
        return self._shape[0]

    @property
    def values_per_row(self) -> int:
        return 1 + 4 * len(self._parts[0]) // len(self)

    def median_length(self) -> float:
        """The median number of entries in the rows that have any."""
        lengths = np.diff(self.matrix.indptr)
        return float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0

    def density(self) -> float:
        """The share of nonzero cells, or 0 if rows are short. Low for words, high for genes."""
        is_long = self.median_length() >= _MIN_LONG_ROW
        return is_long * self.matrix.nnz / math.prod(self._shape)

    def idf(self) -> np.ndarray:
        """The smoothed inverse document frequency of each column."""
        frequencies = np.bincount(self.matrix.indices, minlength=self._shape[1])
        return np.log((2 + len(self)) / (1 + frequencies)) + np.interp(self.density(), *_IDF_OFFSET)

    def lacks_idf(self) -> bool:
        """Whether the values are counts, as they are or scaled by the row.

        The least value in a row of counts is shared by all the words that occur once. Under any
        weighting of the columns it is rarely shared.
        """
        sample = abs(self.matrix[spread_rows(len(self), 1000)])
        rows = [row for row in np.split(sample.data, sample.indptr[1:-1]) if len(row) > 2]
        whole_numbers = not np.any(sample.data % 1)
        return bool(
            whole_numbers or (rows and np.mean([np.mean(r == r.min()) for r in rows]) > 0.5)
        )

    def may_be_duplicates(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Those that share two thirds of their words by idf: LSA can map a topic to one point."""
        first, second = self.matrix[rows] != 0, self.matrix[others] != 0
        idf = self.idf()
        return 3 * ((first * second) @ idf) >= first @ idf + second @ idf

    def read(self, rows: np.ndarray) -> SparseRows:
        if len(rows) == len(self) == 1:
            values, columns, offsets = (part.copy() for part in self._parts)
        else:
            part = self.matrix[rows]
            values, columns, offsets = part.data, part.indices, part.indptr
        offsets, columns = (places.astype(np.int64, copy=False) for places in (offsets, columns))
        return SparseRows(*map(torch.from_numpy, (offsets, columns, values)))
