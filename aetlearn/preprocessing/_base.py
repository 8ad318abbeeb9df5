"""What the two encoders share: storage in the library's versioned format."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from .._storage import migrations, models


class BaseEncoder(BaseEstimator):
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
        encoder = cls.__new__(cls)
        encoder._restore(migrations.upgrade_model(state))
        return encoder

    def _restore(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["params"])
        self.__dict__.update(state["attributes"])
