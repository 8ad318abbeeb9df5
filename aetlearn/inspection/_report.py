"""What describe_clusters returns."""

import html
import os
from copy import deepcopy
from typing import TYPE_CHECKING

from .._storage.files import write_atomically

if TYPE_CHECKING:
    from ._summary import Summary


class ClusterReport:
    """The clusters of a collection, as :func:`describe_clusters` returns them.

    In a notebook it displays the page that :meth:`to_html` writes. :doc:`/report` says how each
    value is measured.

    Attributes
    ----------
    table : DataFrame
        A row for each cluster, empty ones too, indexed by its label. The columns are ``name``,
        ``size``, ``share``, ``confidence``, ``stability``, ``mixed``, ``tightness``, ``nearest``,
        ``marks``, ``versus_nearest``, ``typical_rows``, ``borderline_rows`` and, if there is one,
        ``context``. For other rows than a clusterer's own, ``share_at_fit`` follows ``share``.
    rows : DataFrame
        A row for each row of X, with its index. The columns are ``cluster``, ``name``,
        ``confidence``, ``runner_up``, ``typicality``, those of the context, and what the page
        shows of X: its ``text``, its ``file`` or its columns.
    copies : list of ndarray
        The positions in X of each group of duplicates and near-duplicates, the largest first.
    doubtful_labels, unknown_rows : DataFrame or None
        Of a :class:`~aetlearn.DisCoderClassifier`, indexed by the position in X: see
        :doc:`/labeling`.
    """

    def __init__(self, summary: "Summary") -> None:
        self._summary = summary
        self.table, self.rows = summary.table.copy(), summary.rows
        self.copies = list(summary.copies)
        lists = deepcopy(summary.label_lists)  # so that a change to a frame leaves the page intact
        self.doubtful_labels = lists.doubtful if lists else None
        self.unknown_rows = lists.unknown if lists else None

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the report as one page that needs no network.

        The page holds the rows of X and the context, so share it only with those who may see them.

        Parameters
        ----------
        path : str, path or None, default=None
            The file, which is replaced whole or not at all. None returns the page.

        Returns
        -------
        page : str or None
            The HTML, if there is no ``path``.
        """
        from ._page import render

        page = render(self._summary, in_frame=False)
        if path is None:
            return page
        write_atomically(path, page.encode())
        return None

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write ``rows`` and their index as a file for spreadsheets.

        It is UTF-8 with a byte order mark. A text that a spreadsheet would run as a formula, or
        lose digits of, gets an apostrophe in front. ``rows.to_csv`` leaves such texts as they are.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole or not at all.
        """
        from ._spreadsheet import as_csv

        write_atomically(path, as_csv(self.rows))

    def __repr__(self) -> str:
        from ._notes import notes

        shown = ["name", "size", "share", "share_at_fit", "stability", "mixed", "nearest", "marks"]
        table = self._summary.table.filter(shown).round(2)
        return "\n".join([repr(table), *map("".join, notes(self._summary))])

    def _repr_html_(self) -> str:
        from ._page import render

        # A frame keeps the page's styles and script apart from the notebook.
        return (
            '<iframe title="Report on the clusters" sandbox="allow-scripts" '
            'style="width:100%;height:720px;border:1px solid #d9dde3;border-radius:8px" '
            f'srcdoc="{html.escape(render(self._summary, in_frame=True))}"></iframe>'
        )
