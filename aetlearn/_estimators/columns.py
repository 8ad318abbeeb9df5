"""The parameter and the attributes of the estimators that take tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._modalities.tables.schema import check_overrides
from .encoder import EncoderEstimator


@dataclass(kw_only=True, repr=False, eq=False)
class TableEstimator(EncoderEstimator):
    column_kinds: str | Mapping[Any, str] = "auto"
    column_weights: str | Mapping[Any, float] = "auto"

    @property
    def column_kinds_(self) -> dict[Any, str]:
        """How each column of a table was read."""
        return self._by_column("kind", of_vectors="number")

    @property
    def column_weights_(self) -> dict[Any, float]:
        """The factor on each column's standardised values."""
        return self._by_column("weight", of_vectors=1.0)

    @property
    def missing_codes_(self) -> dict[Any, list[Any]]:
        """The values that were read as missing, for the columns that have any."""
        codes = self._by_column("missing_codes", of_vectors=[])
        return {name: list(own) for name, own in codes.items() if own}

    def _by_column(self, field: str, of_vectors: Any) -> dict[Any, Any]:
        check_is_fitted(self)
        schema = getattr(self.input_spec_.reader, "schema_", None)
        if schema is not None:
            return {column["name"]: column[field] for column in schema}
        if "feature_names_in_" not in vars(self):
            raise AttributeError("Columns are described only after a fit on a table.")
        return dict.fromkeys(self.feature_names_in_, of_vectors)

    def _check_params(self) -> None:
        super()._check_params()
        check_overrides(self.column_kinds, self.column_weights)
