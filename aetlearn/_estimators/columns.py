"""The parameter and the attributes of the estimators that take tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice
from .encoder import EncoderEstimator


@dataclass(kw_only=True, repr=False, eq=False)
class TableEstimator(EncoderEstimator):
    column_kinds: str | Mapping[Any, str] = "auto"

    @property
    def column_kinds_(self) -> dict[Any, str]:
        """How each column of a table was read."""
        return self._by_column("kind", of_vectors="number")

    @property
    def column_weights_(self) -> dict[Any, float]:
        """How much each column of a table counts, from 0 to 1."""
        return self._by_column("weight", of_vectors=1.0)

    @property
    def missing_codes_(self) -> dict[Any, list[Any]]:
        """The values that were read as gaps, for the columns that have any."""
        codes = self._by_column("missing_codes", of_vectors=[])
        return {name: list(own) for name, own in codes.items() if own}

    def _by_column(self, field: str, of_vectors: Any) -> dict[Any, Any]:
        check_is_fitted(self)
        readings: Any = self.input_spec_.readings
        if readings is not None:
            return {reading["name"]: reading[field] for reading in readings}
        if "feature_names_in_" not in vars(self):
            raise AttributeError("Columns are described only after a fit on a table.")
        return dict.fromkeys(self.feature_names_in_, of_vectors)

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.column_kinds, Mapping):
            check_choice("column_kinds", self.column_kinds, ("auto",), "or a dict by column name")
