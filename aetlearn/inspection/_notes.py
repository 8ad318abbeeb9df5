"""What the report says about the clusters as a whole."""

from collections.abc import Iterator

from ._summary import Summary

_N_COLUMNS_NAMED = 3
_CLUSTERER = {"model": "model", "pipeline": "model[-1]", "labels": "clusterer"}

Note = list[str]  # pieces of text, of which every second is code or a column's name


def notes(summary: Summary) -> Iterator[Note]:
    if names := summary.sole_explanations:
        yield _sole_explanations(names)
    for level in summary.levels:
        start = f"The data also supports {level:,} cluster{'' if level == 1 else 's'}: "
        if level < len(summary.table):
            yield [start, f"{_CLUSTERER[summary.edit_target]}.merge({level})", " gives them."]
        else:
            yield [start + "fit again with ", f"n_clusters={level}", "."]


def _sole_explanations(names: list[str]) -> Note:
    note = ["One column alone explains these clusters: ", names[0]]
    for name in names[1:_N_COLUMNS_NAMED]:
        note += [", or equally ", name]
    n_others = len(names) - _N_COLUMNS_NAMED
    return [*note, f", or any of {n_others} more." if n_others > 0 else "."]
