"""Storage in the library's versioned format, for estimators that hold no network."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from . import migrations, models


class Versioned(BaseEstimator):
    """Fitted attributes are plain lists, dicts and arrays, which the codec can write."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        models.register(cls)

    def __getstate__(self) -> dict[str, Any]:
        return models.for_pickle(self._state())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._restore(models.from_pickle(state, f"This {type(self).__name__}"))

    def _state(self) -> dict[str, Any]:
        params = self.get_params(deep=False)
        return {
            "format_version": models.FORMAT_VERSION,
            "class": type(self).__name__,
            "params": params,
            "attributes": {name: value for name, value in vars(self).items() if name not in params},
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls.__new__(cls)
        estimator._restore(migrations.upgrade_model(state))
        return estimator

    def _restore(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["params"])
        self.__dict__.update(state["attributes"])
