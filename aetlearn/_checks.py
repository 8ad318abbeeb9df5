"""Checks of parameter values, whose errors name the parameter, the value and what would do."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(name: str, value: Any, choices: Sequence[Any], otherwise: str = "") -> None:
    if not is_one_of(value, choices):
        allowed = ", ".join([*map(repr, choices), *([otherwise] if otherwise else [])])
        right_type = any(isinstance(value, type(choice)) for choice in choices)
        error = ValueError if right_type or value is None else TypeError
        raise error(f"{name} must be one of {allowed}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = math.inf,
    *,
    integer: bool = False,
    above: bool = False,
    also: Sequence[Any] = (),
) -> None:
    """Accept a number from ``low`` (excluded if ``above``) to ``high``, or one of ``also``."""
    if is_one_of(value, also):
        return
    right_type = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if (
        right_type
        and math.isfinite(value)
        and low <= value <= high
        and not (above and value == low)
    ):
        return
    wanted = (
        f"{'an integer' if integer else 'a number'} {'above' if above else 'of at least'} {low}"
    )
    wanted += f" and at most {high}" if high < math.inf else ""
    error = ValueError if right_type or (also and isinstance(value, str)) else TypeError
    raise error(f"{name} must be {' or '.join([*map(repr, also), wanted])}; got {value!r}.")


def check_interval(name: str, value: Any) -> None:
    if np.shape(value) != (2,) or not 0 < value[0] <= value[1]:
        raise ValueError(f"{name} must be (low, high) with 0 < low <= high; got {value!r}.")


def check_layout(image_shape: Any, channel_axis: Any) -> None:
    check_choice("channel_axis", channel_axis, ("auto", 1, -1))
    if image_shape is None:
        return
    if not isinstance(image_shape, tuple | list):
        raise TypeError(f"image_shape must be a tuple or None; got {image_shape!r}.")
    if len(image_shape) not in (2, 3) or image_shape.count(-1) > 1:
        raise ValueError(f"image_shape needs 2 or 3 entries, at most one -1; got {image_shape}.")
    for size in image_shape:
        check_number("Each entry of image_shape", size, 1, integer=True, also=[-1])


def is_one_of(value: Any, choices: Sequence[Any]) -> bool:
    """``value in choices`` that is safe for arrays."""
    return (value is None or np.isscalar(value)) and value in choices


def unless_auto(value: Any, default: Any) -> Any:
    return default if is_one_of(value, ["auto"]) else value


def check_cluster_counts(clusterer: Any) -> None:
    """Its ``n_clusters``, ``n_clusters_range`` and ``min_cluster_size``."""
    check_number("n_clusters", clusterer.n_clusters, 1, integer=True, also=["auto"])
    bounds = clusterer.n_clusters_range
    if isinstance(bounds, Sequence) and len(bounds) == 2 and bounds[1] is None:
        bounds = bounds[0], bounds[0]
    check_interval("n_clusters_range", bounds)
    for bound in bounds:
        check_number("Each end of n_clusters_range", bound, 1, integer=True)
    check_number("min_cluster_size", clusterer.min_cluster_size, 1, integer=True)


def check_cluster_prior(clusterer: Any, names: Sequence[str]) -> None:
    prior, n_clusters = clusterer.cluster_prior, clusterer.n_clusters
    if isinstance(prior, str) or prior is None:
        return check_choice("cluster_prior", prior, names, "or an array")
    if n_clusters == "auto":
        raise ValueError('With n_clusters="auto", cluster_prior cannot be an array.')
    shares = np.asarray(prior, dtype=float)
    if shares.shape != (n_clusters,) or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(
            f"cluster_prior must hold {n_clusters} positive numbers, one for each cluster; got "
            f"{prior!r}."
        )


def cluster_bounds(clusterer: Any, n_rows: int) -> tuple[int, int]:
    """The fewest and the most clusters that its parameters allow among so many rows."""
    if not isinstance(n_clusters := clusterer.n_clusters, str):
        if n_rows < n_clusters:
            raise ValueError(f"n_samples={n_rows} should be >= n_clusters={n_clusters}.")
        return int(n_clusters), int(n_clusters)
    low, size = int(clusterer.n_clusters_range[0]), int(clusterer.min_cluster_size)
    high = int(clusterer.n_clusters_range[1] or n_rows)
    if low > 1 and low * size > n_rows:
        raise ValueError(
            f"n_samples={n_rows} are too few for {low} clusters of min_cluster_size={size}. Lower "
            "that, or the start of n_clusters_range."
        )
    return low, max(low, min(high, n_rows // size))
