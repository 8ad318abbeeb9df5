"""A raw table as a weighted float matrix."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import unless_auto
from .._modalities.tables.columns import Column
from .._modalities.tables.encodings import feature_suffixes
from .._modalities.tables.mapping import fit_table, weights_by_column, with_new_levels
from .._modalities.tables.schema import check_overrides, read_table, read_with_schema, schema_of
from .._modalities.tables.source import TableSource
from .._storage.versioned import Versioned


class TableEncoder(TransformerMixin, Versioned):
    """Encode a raw table as a float matrix whose distances suit clustering.

    Each column is read as numbers, dates, categories or text. Numbers and dates are standardised,
    after a transform if they are skewed, categories are one-hot encoded, and text is reduced by
    latent semantic analysis. Each column is then weighted by its mutual information with the
    others, and missing values are imputed. Ids, constants and columns of weight 0 are dropped.

    Read more in :doc:`/tables`.

    Parameters
    ----------
    column_kinds : "auto" or dict, default="auto"
        How to read some columns, by name or, in an array, by position: "number", "category",
        "date", "text" or "ignore". The others are read as their values suggest.
    column_weights : "auto" or dict, default="auto"
        The weights of some columns. The others keep their automatic weights, from 0 to 1.

    Attributes
    ----------
    column_kinds_ : dict
        How each column was read. Ids and constants are "ignore".
    column_weights_ : dict
        The factor on each column's standardised values.
    missing_codes_ : dict
        The values that were read as missing, such as -9999 or "n/a", for the columns with any.
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : ndarray of str
        Set when all column names are strings.

    See Also
    --------
    TextEncoder : For a collection of texts.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from aetlearn.preprocessing import TableEncoder
    >>> rng, is_firm = np.random.default_rng(0), np.arange(200) % 2
    >>> orders = pd.DataFrame({
    ...     "order": np.arange(200),
    ...     "amount": [f"${x:,.2f}" for x in rng.lognormal(3 + 4 * is_firm, 0.5)],
    ...     "paid by": np.where(is_firm, "invoice", "card"),
    ... })
    >>> encoder = TableEncoder().fit(orders)
    >>> encoder.column_kinds_
    {'order': 'ignore', 'amount': 'number', 'paid by': 'category'}
    >>> encoder.get_feature_names_out().tolist()
    ['amount', 'paid by_invoice']
    >>> encoder.transform(orders).shape
    (200, 2)
    """

    def __init__(
        self,
        column_kinds: str | Mapping[Any, str] = "auto",
        column_weights: str | Mapping[Any, float] = "auto",
    ) -> None:
        self.column_kinds = column_kinds
        self.column_weights = column_weights

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, encoding and weight.

        Parameters
        ----------
        X : dataframe or array-like of shape (n_samples, n_features)
            From pandas, polars or Arrow, or an array of numbers or objects.
        y : array-like or None, default=None
            Its values are not used. If it is given, no automatic weight is below 0.3, since a
            column may predict the target and be independent of all other columns.

        Returns
        -------
        self : object
            The fitted encoder.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, parsing X only once.

        Parameters
        ----------
        X : dataframe or array-like of shape (n_samples, n_features)
            As for :meth:`fit`.
        y : array-like or None, default=None
            As for :meth:`fit`.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_features_out)
            As from :meth:`transform`.
        """
        return np.array(TableSource(self._fit(X, y), self.mapping_).array)

    def transform(self, X: Any) -> np.ndarray:
        """Encode rows. A category that the fit did not see is a missing value.

        Parameters
        ----------
        X : dataframe or array-like of shape (n_samples, n_features)
            A frame's columns are found by name, and those of weight 0 may be absent.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_features_out)
            In float32, without missing values, and with a mean variance of about one.
        """
        check_is_fitted(self)
        return np.array(self._read(X, type(self).__name__).array)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output's columns, as in "age", "plan_basic", "end_since_start" or "note_lsa0".

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            The input's names. If the fit saw names, these must be the same.

        Returns
        -------
        names : ndarray of str objects
            A category of two levels has one column, named after the second.
        """
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        prefixes = dict(zip(self.column_kinds_, given, strict=True))
        table, names = self.mapping_, []
        for name, since, own in zip(
            table["names"], table["since"], table["encodings"], strict=True
        ):
            ends = feature_suffixes(own) if since is None else [f"_since_{prefixes[since]}"]
            names += [f"{prefixes[name]}{end}" for end in ends]
        return np.array(names, dtype=object)

    @property
    def column_kinds_(self) -> dict[Any, str]:
        """How each column was read."""
        return {column["name"]: column["kind"] for column in self.schema_}

    @property
    def column_weights_(self) -> dict[Any, float]:
        """The factor on each column's standardised values."""
        return {column["name"]: column["weight"] for column in self.schema_}

    @property
    def missing_codes_(self) -> dict[Any, list[Any]]:
        """The values that were read as missing, for the columns that have any."""
        codes = {column["name"]: list(column["missing_codes"]) for column in self.schema_}
        return {name: own for name, own in codes.items() if own}

    @property
    def n_features_in_(self) -> int:
        """The number of columns at fit."""
        return len(self.schema_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns at fit, if all are strings."""
        if not all(isinstance(name, str) for name in self.column_kinds_):
            raise AttributeError("The columns at fit were not all named by strings.")
        return np.array(list(self.column_kinds_), dtype=object)

    def _fit(self, X: Any, y: Any) -> list[Column]:
        check_overrides(self.column_kinds, self.column_weights)
        if sp.issparse(X):
            raise TypeError("TableEncoder takes no sparse input. Pass X.toarray().")
        columns = read_table(X, unless_auto(self.column_kinds, {}))
        self._fit_columns(columns, labeled=y is not None)
        return columns

    # The DisCoder estimators call these, to get rows as a source of batches.

    def _fit_columns(self, columns: Sequence[Column], labeled: bool) -> Self:
        mapping = fit_table(columns, labeled, unless_auto(self.column_weights, {}))
        self.mapping_, self.schema_ = mapping, schema_of(columns, weights_by_column(mapping))
        return self

    def _read(self, X: Any, caller: str) -> TableSource:
        """``caller`` is the estimator that an error names."""
        source = TableSource(read_with_schema(X, self.schema_, caller), self.mapping_)
        source.warn_of_empty_columns()
        return source

    def _extended(self, X: Any, caller: str) -> tuple[Self, TableSource]:
        """A copy with further output columns for the new categories in X, and X as it reads it."""
        columns, encoder = read_with_schema(X, self.schema_, caller), copy.copy(self)
        encoder.mapping_ = with_new_levels(self.mapping_, columns)
        source = TableSource(columns, encoder.mapping_)
        source.warn_of_empty_columns()
        return encoder, source

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
