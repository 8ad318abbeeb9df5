"""From a fitted model and its raw input to a report."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ._report import ClusterReport


def describe_clusters(
    model: Any, X: Any, *, vectors: Any = None, context: Any = None, title: str | None = None
) -> ClusterReport:
    """Describe each cluster by its size, keywords or columns and examples, as tables and a page.

    Texts get keywords, also when the clusters came from embeddings. A table gets its distinctive
    columns, in their own units, and images are shown as thumbnails. A column that the model's
    ``column_kinds`` sets to "ignore" is left out, also from the context and the index. Read more in
    :doc:`/report`.

    Parameters
    ----------
    model : clusterer, classifier, Pipeline or array-like of shape (n_samples,)
        A fitted estimator of any library, which is not changed, or a label for each row. The label
        -1 or a missing one means no cluster. There may be 2,000 clusters at most.
    X : strings, DataFrame, array-like, sparse matrix or list of paths
        The data to show: the rows of the fit, or others. A clusterer without ``predict`` takes
        only those of its fit.
    vectors : array-like, sparse matrix or None, default=None
        The model's input, such as the embeddings of the texts in X. None gives it X.
    context : DataFrame, Series or None, default=None
        Further columns, matched to X by position. They are shown, the clusters sort by them,
        and the first column of dates shows the clusters over time.
    title : str or None, default=None
        The page's heading.

    Returns
    -------
    report : ClusterReport
        It has ``table``, ``rows``, ``to_html`` and ``to_csv``, and displays itself in a notebook.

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
    from ._assignment import assign
    from ._context import read_context, shared_index
    from ._ignored import Ignored
    from ._input import content_of
    from ._label_lists import LabelLists
    from ._representation import represent
    from ._summary import Summary
    from ._tables import Table

    if title is not None and not isinstance(title, str):
        raise TypeError(f"title must be a string or None, got {type(title).__name__}.")
    X, vectors = (list(rows) if isinstance(rows, Iterator) else rows for rows in (X, vectors))
    index = shared_index(X=X, context=context, model=model, vectors=vectors)
    assignment, steps, inputs = assign(model, X if vectors is None else vectors)
    n_rows, features = len(assignment.labels), inputs[-1]
    ignored = Ignored.of(steps, inputs, X)

    content = model_input = content_of(X, steps if vectors is None else [], ignored, n_rows)
    if features is not X:
        model_input = content_of(features, steps[-1:], ignored, n_rows, "vectors")
    content, model_input = content or model_input, model_input or content
    if content is None or model_input is None:
        raise TypeError("X holds no texts, images or numbers. Pass vectors that describe its rows.")
    content.index = ignored.drop_levels(index)
    context = Table(ignored.drop_columns(read_context(context, n_rows), warn_as="context"))
    estimator = steps[-1] if steps else None
    points = represent(model_input, estimator, features, assignment.labels)
    lists = LabelLists.of(estimator, assignment)
    summary = Summary.of(assignment, content, model_input, points, context, lists, title)
    return ClusterReport(summary)


def _check_extra() -> None:
    for package in ("pandas", "jinja2"):
        try:
            import_module(package)
        except ImportError as error:
            raise ImportError(
                f"describe_clusters needs {package}, which is part of aetlearn's report extra: "
                "pip install pandas jinja2 matplotlib"
            ) from error
