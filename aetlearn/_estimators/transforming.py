"""What the transformers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .inference import outputs_of


class Float32Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit to X and transform it, reading image files only once.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            See :doc:`/data` for the forms that it may take.
        y : ignored
            Present for pipelines.

        Returns
        -------
        X_new : ndarray, float32
            What ``transform`` gives.
        """
        source = self._fit(X, y, one_pass=False)
        return outputs_of(self._output_network(), source, self._device())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
