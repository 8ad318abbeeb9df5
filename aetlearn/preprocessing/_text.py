"""Raw texts as a tf-idf matrix."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.frames import refuse_loose_rows
from .._modalities.tables.columns import Column, raw_columns
from .._modalities.tables.schema import (
    ColumnSchema,
    as_table,
    read_table,
    read_with_schema,
    schema_of,
)
from .._modalities.texts.documents import DocumentSource
from .._modalities.texts.strings import joined_tokens, texts_in
from .._modalities.texts.vocabulary import count_words, extend_vocabulary, fit_vocabulary
from .._storage.versioned import Versioned


class TextEncoder(TransformerMixin, Versioned, auto_wrap_output_keys=None):
    """Encode raw texts as a sparse tf-idf matrix.

    Unlike :class:`~sklearn.feature_extraction.text.TfidfVectorizer`, it tokenises scripts without
    spaces and emoji, strips HTML, drops addresses, ids and the footers that many texts share, and
    reads a missing text as an empty one. Words that occur in only one text are dropped.

    Read more in :doc:`/texts`.

    Attributes
    ----------
    idf_ : ndarray of shape (n_words,)
        The smoothed inverse document frequency of each word.

    See Also
    --------
    TableEncoder : For a table with other columns beside its text.
    aetlearn.PretrainedFeaturizer : Sentence embeddings, which are better for short texts.

    Examples
    --------
    >>> from aetlearn.preprocessing import TextEncoder
    >>> texts = ["<b>Card</b> lost", "lost my card", "late parcel", "Parcel is late", None]
    >>> encoder = TextEncoder().fit(texts)
    >>> encoder.get_feature_names_out().tolist()
    ['card', 'lost', 'late', 'parcel']
    >>> encoder.transform(["card"]).toarray()
    array([[1., 0., 0., 0.]], dtype=float32)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary, the boilerplate and the idf.

        Parameters
        ----------
        X : list, array, Series or dataframe of str
            A text, or a list of its words, for each sample. Several columns are joined.
        y : array-like or None, default=None
            Its values are not used. If it is given, words that occur in only one text are kept,
            since they may predict the target.

        Returns
        -------
        self : object
            The fitted encoder.
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sp.csr_array:
        """Fit and transform, tokenising X only once.

        Parameters
        ----------
        X : list, array, Series or dataframe of str
            As for :meth:`fit`.
        y : array-like or None, default=None
            As for :meth:`fit`.

        Returns
        -------
        X_new : sparse array of shape (n_samples, n_words)
            As from :meth:`transform`.
        """
        if _has_several_columns(X) and not sp.issparse(X):
            columns = read_table(X, dict.fromkeys(raw_columns(as_table(X)), "text"))
            return self._tfidf(self._fit_columns(columns, columns, labeled=y is not None))
        return self._tfidf(self._fit_texts(_texts(X, type(self).__name__), labeled=y is not None))

    def transform(self, X: Any) -> sp.csr_array:
        """Encode texts. Words that the fit did not keep are ignored.

        Parameters
        ----------
        X : list, array, Series or dataframe of str
            A text for each sample.

        Returns
        -------
        X_new : sparse array of shape (n_samples, n_words)
            In float32. A row has unit length, or is empty if its text has no known word.
        """
        check_is_fitted(self)
        return self._tfidf(self._read(X, type(self).__name__))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the word of each output column.

        Parameters
        ----------
        input_features : ignored
            Present for pipelines.

        Returns
        -------
        words : ndarray of str objects
            In lower case, and with accents if most of its uses have them.
        """
        check_is_fitted(self)
        return np.array(self.vocabulary_["words"], dtype=object)

    def _tfidf(self, counts: DocumentSource) -> sp.csr_array:
        return normalize(sp.csr_array(counts.matrix @ sp.diags_array(self.idf_))).sorted_indices()

    # The DisCoder estimators call these. They take the counts, and their networks apply ``idf_``.

    def _fit_texts(self, texts: Sequence[str], labeled: bool) -> DocumentSource:
        vocabulary, counts = fit_vocabulary(texts, labeled)
        if not vocabulary["words"]:
            raise ValueError(
                f"X holds texts, such as {max(texts[:100], key=len)[:60]!r}, but no word is in "
                "more than one of them. A sentence model needs none: see PretrainedFeaturizer."
            )
        source = _as_source(counts)
        self.vocabulary_, self.idf_ = vocabulary, _idf(source)
        self.schema_: list[ColumnSchema] | None = None
        return source

    def _fit_columns(
        self, columns: Sequence[Column], used: Sequence[Column], labeled: bool
    ) -> DocumentSource:
        """Fit on the ``used`` columns of a table, joined."""
        source = self._fit_texts(_joined(used), labeled)
        self.schema_ = schema_of(columns, {column.name: 1.0 for column in used})
        return source

    def _read(self, X: Any, caller: str) -> DocumentSource:
        """``caller`` is the estimator that an error names."""
        return _as_source(count_words(self.vocabulary_, self._new_texts(X, caller)))

    def _extended(self, X: Any, caller: str, labeled: bool) -> tuple[Self, DocumentSource]:
        """A copy with further output columns for the new words in X, and X as it reads it."""
        texts, encoder = self._new_texts(X, caller), copy.copy(self)
        encoder.vocabulary_, counts = extend_vocabulary(self.vocabulary_, texts, labeled)
        source = _as_source(counts)
        encoder.idf_ = np.append(self.idf_, _idf(source)[len(self.idf_) :])
        return encoder, source

    def _new_texts(self, X: Any, caller: str) -> list[str]:
        names = [column["name"] for column in self.schema_ or ()]
        refuse_loose_rows(X, names)
        # Of the fit's width, lists of strings are rows, and not the words of texts.
        are_rows = isinstance(X, list) and all(
            isinstance(row, list | tuple) and len(row) == len(names) for row in X
        )
        if self.schema_ is not None and (are_rows or _has_several_columns(X)):
            return _joined(read_with_schema(X, self.schema_, caller))
        return _texts(joined_tokens(X) if isinstance(X, list) else X, caller)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _has_several_columns(X: Any) -> bool:
    return getattr(X, "shape", ())[1:] not in ((), (1,))


def _texts(X: Any, caller: str) -> list[str]:
    if (texts := texts_in(X, sure=True)) is None:
        raise ValueError(
            f"{caller} is expecting texts, so X must be a list or one column of strings, with at "
            f"least one row; got {type(X).__name__}."
        )
    return texts


def _joined(columns: Sequence[Column]) -> list[str]:
    parts = (np.array([*(column.levels or ()), ""], object)[column.values] for column in columns)
    return ["\n".join(row) for row in zip(*parts, strict=True)]


def _as_source(counts: sp.csr_array) -> DocumentSource:
    return DocumentSource(counts, np.arange(counts.shape[1]))


def _idf(counts: DocumentSource) -> np.ndarray:
    """Plus one, as in ``TfidfVectorizer``, since the words that name a topic are frequent."""
    return counts.idf().astype(np.float32) + 1
