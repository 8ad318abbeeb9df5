"""Displays of pictures. Three channels show as colour, any other number as their mean."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from .._checks import check_number
from .._clustering.neighbors import nearest_neighbors
from .._data.source import spread_rows
from .._estimators.aet import AETFeaturizer
from .._estimators.classifier import DisCoderClassifier
from .._estimators.clusterer import DisCoderClusterer
from .._training.inference import device_chunks
from .._training.randomness import seeded
from .._validation import validate_input
from ._base import cluster_captions, expect, steps_of, transformed
from ._sheet import Sheet, channels_last, pictures


class TransformationDisplay(Sheet):
    """Images, random transformations of them, and the transformations that AET decodes.

    Parameters
    ----------
    images : list of ndarray of shape (n_images, height, width, channels)
        The original, the transformed and the decoded row.
    row_labels : list of str
        A name for each row.
    """

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, n_images: int = 8, random_state: int = 0, ax: Any = None
    ) -> Self:
        """Transform some images, and apply what is decoded to the originals.

        Parameters
        ----------
        estimator : AETFeaturizer or Pipeline that starts with one
            Fitted.
        X : array-like or list of paths
            The images to pick from. They are shown at the training size.
        n_images : int, default=8
            How many.
        random_state : int, default=0
            Fixes the transformations.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : TransformationDisplay
            Already drawn.
        """
        check_number("n_images", n_images, 1, integer=True)
        aet = expect(steps_of(estimator)[0], AETFeaturizer, "an AETFeaturizer")
        source, device = validate_input(aet, X), aet.encoder_.device
        chunks = device_chunks(source, device, spread_rows(len(source), n_images), n_images)
        family, encoder = aet.transformation_, aet.encoder_
        with torch.no_grad(), seeded(random_state, device):
            original = encoder.rescale(next(chunks))
            changed, _ = family(original)
            outputs = aet.objective_.decode(encoder.code(original), encoder.code(changed))
            decoded = family.apply(original, family.decode(outputs))
        rows = [channels_last(row) for row in (original, changed, decoded)]
        return cls(rows, ["original", "transformed", "decoded"]).plot(ax)


class TypicalImagesDisplay(Sheet):
    """The pictures that each cluster is most confident of, a row to a cluster.

    Parameters
    ----------
    images : list of ndarray of shape (n_images, height, width, channels)
        For each cluster, the most confident first.
    row_labels : list
        The clusters.
    """

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, n_images: int = 10, ax: Any = None) -> Self:
        """Find each cluster's typical pictures in X.

        Parameters
        ----------
        estimator : DisCoderClusterer, or Pipeline from a featurizer to one
            Fitted on images.
        X : array-like or list of paths
            The images.
        n_images : int, default=10
            The maximum for each cluster.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : TypicalImagesDisplay
            Already drawn.
        """
        *earlier, last = steps_of(estimator)
        clusterer = expect(last, DisCoderClusterer, "a DisCoderClusterer")
        rows = clusterer.typical_rows(transformed(earlier, X), n_images)
        return cls(pictures(estimator, X, rows), cluster_captions(clusterer)).plot(ax)


class SamplesDisplay(Sheet):
    """Generated images, a row to a cluster or class.

    Parameters
    ----------
    images : list of ndarray of shape (n_images, height, width, channels)
        The samples of each.
    row_labels : list
        The clusters or classes.
    """

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, n_images: int = 10, random_state: int = 0, ax: Any = None
    ) -> Self:
        """Generate equally many images for each cluster or class.

        Parameters
        ----------
        estimator : DisCoderClusterer, DisCoderClassifier or Pipeline that ends in one
            Fitted on images with ``regularizer="generator"``.
        n_images : int, default=10
            How many in a row.
        random_state : int, default=0
            Fixes the generator's noise.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : SamplesDisplay
            Already drawn.
        """
        check_number("n_images", n_images, 1, integer=True)
        kinds = DisCoderClusterer, DisCoderClassifier
        model = expect(steps_of(estimator)[-1], kinds, "a DisCoder clusterer or classifier")
        check_is_fitted(model)
        if model.input_spec_.kind != "images" or not hasattr(model, "sample"):
            raise ValueError('This display needs a fit on images with regularizer="generator".')
        labels = model.classes_ if hasattr(model, "classes_") else cluster_captions(model)
        device = model.encoder_.device
        with seeded(random_state, device):
            wanted = torch.arange(len(labels), device=device).repeat_interleave(n_images)
            images = model.objective_.generate(wanted)
        return cls(np.split(channels_last(images), len(labels)), list(labels)).plot(ax)


class NeighborsDisplay(Sheet):
    """Images, each followed by its nearest neighbours in a featurizer's output.

    Parameters
    ----------
    images : list of ndarray of shape (1 + n_neighbors, height, width, channels)
        For each query, itself and then its neighbours, the nearest first.
    row_labels : list
        The queries' positions.
    """

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        rows: Sequence[int] | None = None,
        n_neighbors: int = 8,
        ax: Any = None,
    ) -> Self:
        """Find similar images within X.

        Parameters
        ----------
        estimator : featurizer or Pipeline that starts with one
            Fitted on images.
        X : array-like or list of paths
            The images.
        rows : list of int or None, default=None
            The positions of the queries in X. None picks six.
        n_neighbors : int, default=8
            How many follow each query.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : NeighborsDisplay
            Already drawn.
        """
        check_number("n_neighbors", n_neighbors, 1, integer=True)
        features = np.asarray(estimator.transform(X))
        count = len(features)
        queries = spread_rows(count, 6) if rows is None else np.arange(count)[list(rows)]
        found = nearest_neighbors(features, min(count, n_neighbors + 1), features[queries])[1]
        # A duplicate may come before the query itself.
        groups = [
            np.array([query, *near[near != query][:n_neighbors]])
            for query, near in zip(queries, found, strict=True)
        ]
        return cls(pictures(estimator, X, groups), list(queries)).plot(ax)

    def _draw(self, ax: Any) -> None:
        super()._draw(ax)
        ax.axvline(self._sheet().shape[1] / len(self.images[0]) - 1, color="C1", linewidth=2)
