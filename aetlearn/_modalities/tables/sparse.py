"""Telling a table that happens to be sparse, as ColumnTransformer makes them, from documents."""

import warnings

import numpy as np
import scipy.sparse as sp

from ..._data.source import spread_rows

# Wider tables would make dense batches and first layers of hundreds of megabytes.
MAX_TABLE_COLUMNS = 20_000
_MIN_ROWS = 10  # in fewer, any word can fill a column
_SAMPLE_ROWS = 5000
# The share of nonzero rows from which a column is dense. It admits a rating scaled to 0..1.
_MIN_DENSE_SHARE = 0.6
# How many sparse numeric columns a table may have. Word counts have far more.
_MAX_SPARSE_COLUMNS = 5
# The same if no column is dense, so that only the values distinguish them from words.
_MAX_ALL_SPARSE_COLUMNS = 100
_MIN_WORDS = 50  # fewer, mostly dense columns count events, not words
# A word's counts have at least this share of ones, unless it is very frequent.
_ONES_AMONG_COUNTS = 0.25
# In texts so short that most words never repeat, the others have at least this share of ones.
_ONES_AMONG_SHORT_TEXTS = 0.7
_MIN_USES = 20  # in fewer rows, any word can repeat often
_MIN_REPEATS_OF_A_FLAG = 0.25  # expected by chance; less admits rarer flags, and small vocabularies
# Independent binary columns with this many expected overlaps have none with probability exp(-12).
_AVOIDED_OVERLAPS = 12


def is_table(matrix: sp.csr_array) -> bool:
    """Whether a canonical matrix is a table. Warn if it is left as documents but may be one."""
    if matrix.shape[0] < _MIN_ROWS:
        return False
    sample = matrix[spread_rows(matrix.shape[0], _SAMPLE_ROWS)].astype(np.float64)
    columns, indices = np.unique(sample.indices, return_inverse=True)
    if not len(columns) or _has_unit_rows(sample):
        return False
    sample = sp.csr_array((sample.data, indices, sample.indptr), (sample.shape[0], len(columns)))
    sure, possible = _resembles_table(sample)
    if sure and matrix.shape[1] <= MAX_TABLE_COLUMNS:
        return True
    if sure or possible:
        warnings.warn(
            "X is sparse and is taken as documents, but it looks like a table: it has one-hot "
            "columns, or columns of numbers that are filled in many rows. For a table, pass "
            "X.toarray() or set sparse_threshold=0 in the ColumnTransformer; reduce text or very "
            "many categories first, as with TruncatedSVD. For documents, put a TfidfTransformer "
            "first.",
            stacklevel=2,
        )
    return False


def _resembles_table(sample: sp.csr_array) -> tuple[bool, bool]:
    """Whether the rows surely are a table's, and whether they may be."""
    uses = np.bincount(sample.indices)
    ones = np.bincount(sample.indices, weights=sample.data == 1) / uses
    flags = ones == 1
    filled = ~flags & (uses >= _MIN_DENSE_SHARE * sample.shape[0])
    partly = ~flags & ~filled
    # Texts from templates are flags too, but for a word that one of them has twice.
    has_many_values = len(np.unique(sample.data)) > 2
    if has_many_values and _has_counts_beside_flags(uses, ones, sample.shape[0]):
        return True, True
    if not filled.any():
        few_measured = 0 < partly.sum() <= _MAX_ALL_SPARSE_COLUMNS and _is_continuous(
            sample[:, partly]
        )
        return False, few_measured or _has_one_hot_block(sample[:, flags])
    numbers = sample[:, filled]
    counted = (partly & (ones >= _ONES_AMONG_COUNTS)).sum()
    # Stop words in short texts also make dense columns, but their counts are often one.
    measured = bool(ones[filled].min() < _ONES_AMONG_COUNTS)
    allowed = max(_MAX_SPARSE_COLUMNS, filled.sum())
    if max(counted, partly.sum() / 4) <= allowed and _has_one_hot_block(sample[:, flags]):
        return measured, True
    if np.mean(abs(sample[:, ~flags]).max(axis=1).toarray() == 1) > 0.9:  # norm="max"
        return False, False
    if partly.sum() > allowed or counted > _MAX_SPARSE_COLUMNS:
        # Words, perhaps with a table's columns beside them.
        centred = 0.1 < np.mean(numbers.data < 0) < 0.9 and _is_continuous(numbers)
        return False, bool(centred) or _has_more_than_unit_words(sample, partly)
    if not flags.any():
        return len(uses) < _MIN_WORDS or _is_continuous(numbers), False
    return measured and has_many_values, measured


def _has_counts_beside_flags(uses: np.ndarray, ones: np.ndarray, n_rows: int) -> bool:
    """Whether a few columns often exceed one and the others never do, as no vocabulary's would.

    For each column, ``uses`` counts the nonzero rows, and ``ones`` is the share of ones among them.
    """
    flags = ones == 1
    if not flags.any() or not 0 < np.sum(~flags) < _MIN_WORDS:
        return False
    are_counts = ones[~flags] < _ONES_AMONG_SHORT_TEXTS
    if are_counts.all() and uses[~flags].min() >= _MIN_USES:
        return True  # a text also has words that repeat only now and then
    # A word that occurs at random in a share of the rows repeats in about half its square. One
    # that is in nearly all rows is a signature, and says as little as a rare one.
    repeats = np.minimum(uses, n_rows - uses)[flags] ** 2 / (2 * n_rows)
    are_full = repeats.sum() >= _AVOIDED_OVERLAPS and np.median(repeats) >= _MIN_REPEATS_OF_A_FLAG
    return bool(are_full and are_counts.mean() >= 0.5)


def _has_unit_rows(matrix: sp.csr_array) -> bool:
    """Whether the rows are normalised, as a vectoriser leaves them."""
    used = np.diff(matrix.indptr) > 0
    norms = abs(matrix).sum(axis=1), matrix.power(2).sum(axis=1)
    return any(np.mean(abs(norm[used] - 1) < 1e-3) > 0.9 for norm in norms)


def _has_more_than_unit_words(sample: sp.csr_array, words: np.ndarray) -> bool:
    """Whether the words are normalised, and yet other columns make the rows longer than one."""
    sizes = abs(sample)
    longer = np.mean(sizes.power(2).sum(axis=1) > 1.001) > 0.5
    return bool(sizes[:, words].max() <= 1 and longer)


def _is_continuous(numbers: sp.csr_array) -> bool:
    """Whether a column holds fractions that hardly repeat, which no weighted count does."""
    by_column = numbers.tocsc()
    return any(
        (values % 1).any() and len(np.unique(values)) > np.clip(0.9 * len(values), 20, 500)
        for values in np.split(by_column.data, by_column.indptr[1:-1])
    )


def _has_one_hot_block(flags: sp.csr_array) -> bool:
    """Whether some adjacent binary columns are mutually exclusive and cover most rows."""
    n_rows, n_columns = flags.shape
    flags.sort_indices()
    rows = np.repeat(np.arange(n_rows), np.diff(flags.indptr))
    same_row = rows[:-1] == rows[1:]
    meets = np.full(n_columns, n_columns)
    np.minimum.at(meets, flags.indices[:-1][same_row], flags.indices[1:][same_row])
    # The longest block that starts at each column ends where two of its columns first overlap.
    ends = np.minimum.accumulate(meets[::-1])[::-1]
    uses = np.bincount(flags.indices, minlength=n_columns)
    totals = np.pad(np.cumsum([uses, uses**2], axis=1, dtype=np.float64), [(0, 0), (1, 0)])
    covered, squares = totals[:, ends] - totals[:, :-1]
    overlaps = (covered**2 - squares) / (2 * n_rows)
    return bool(np.any((covered >= n_rows / 2) & (overlaps >= _AVOIDED_OVERLAPS)))
