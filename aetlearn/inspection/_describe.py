"""From a fitted model and its raw input to a report."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch.utils.data import Dataset

from .._data.containers import MixedImages, unpack
from .._data.lazy import LazyArray, is_stored_array
from .._estimators.clusterer import DisCoderClusterer
from ..plotting._base import steps_of
from ._report import ClusterReport


def describe_clusters(model: Any, X: Any) -> ClusterReport:
    """Describe each cluster by its size, keywords or columns and examples, as a table and a page.

    Texts get keywords, also when the clusters came from embeddings. A table gets its
    distinctive columns, in their own units, and images are shown as thumbnails. Read more in
    :doc:`/exploring`.

    Parameters
    ----------
    model : DisCoderClusterer or Pipeline that ends in one
        Fitted. It is not changed.
    X : strings, DataFrame, array-like, sparse matrix or list of paths
        What ``model.predict`` takes: the rows of the fit, or others.

    Returns
    -------
    report : ClusterReport
        It has ``table`` and ``to_html``, and displays itself in a notebook.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from aetlearn import DisCoderClusterer
    >>> from aetlearn.inspection import describe_clusters
    >>> X = load_iris(as_frame=True).data
    >>> report = describe_clusters(DisCoderClusterer(3, random_state=0).fit(X), X)
    >>> int(report.table["size"].sum())
    150
    """
    _check_extra()
    from ._clusters import Clusters
    from ._input import content_of
    from ._map import sample_for_map
    from ._page import Page

    *earlier, clusterer = steps_of(model) or [model]
    if not isinstance(clusterer, DisCoderClusterer):
        raise TypeError(
            "model must be a DisCoderClusterer or a Pipeline that ends in one; got "
            f"{type(clusterer).__name__}."
        )
    check_is_fitted(clusterer)

    X = features = _readable_again(X, reader=(*earlier, clusterer)[0])
    for step in earlier:
        features = step.transform(features)
    log_p = np.asarray(clusterer.transform(features))
    clusters = Clusters.from_outputs(log_p, np.asarray(clusterer.score_samples(features)))

    content = content_of(X, features, [*earlier, clusterer], len(log_p))
    marks = content.marks(clusters.labels, clusters.count)
    chosen = clusters.choose_examples(content)
    page = Page(
        content.kind,
        clusters.table(marks, chosen),
        marks,
        chosen,
        content.examples(chosen.rows(), marks),
        clusterer.children_,
        clusterer.distances_,
        *sample_for_map(clusterer, features, log_p, clusters.labels),
    )
    return ClusterReport(page)


def _readable_again(X: Any, reader: Any) -> Any:
    """X as what gives its rows again, and in any order."""
    if not (isinstance(X, torch.Tensor | Dataset) or is_stored_array(X)):
        return list(X) if isinstance(X, Iterator) else X
    rows = unpack(X, images_only=False)
    if isinstance(rows, MixedImages):
        return [rows.images[row] for row in range(len(rows))]
    if not isinstance(rows, LazyArray):
        return rows
    # Our estimators read images by the batch, and the page needs only a few of them.
    return rows if rows.ndim > 2 and hasattr(reader, "channel_axis") else rows[:]


def _check_extra() -> None:
    for package in ("pandas", "jinja2"):
        try:
            import_module(package)
        except ImportError as error:
            raise ImportError(
                f"describe_clusters needs {package}, which is part of aetlearn's report extra: "
                "pip install pandas jinja2 matplotlib"
            ) from error
