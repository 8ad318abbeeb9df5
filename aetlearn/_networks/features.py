"""What a featurizer reads from its encoder: pooled layers, or an embedding of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._checks import check_number, unless_auto
from .._sparse import Rows
from .catalog import Architecture
from .encoder import Encoder
from .layers import enlarge, pool

_SHRINKAGE = 0.04  # less trusts directions in which the views differed little by chance
# The number of images from which one more neighbour is used. More neighbours capture more of the
# variation within a class, but more often belong to another class.
_IMAGES_FOR_NEIGHBORS = (30, 60, 90, 800, 1000, 1200)
_WEIGHT_OF_NEIGHBORS = 2.0
# Each axis is scaled by its eigenvalue to this power. More helps few labels, and loses detail.
_EIGENVALUE_POWER = 0.15
# Rows of this norm suit the default penalties of scikit-learn's linear models.
_EMBEDDING_NORM = 8.0


class PooledLayers(nn.Module):
    """Named layers of an encoder, each pooled to its grid, joined."""

    def __init__(self, encoder: Encoder, layers: Sequence[tuple[str, int | None]]) -> None:
        super().__init__()
        self.encoder = encoder
        self.layers = layers

    def forward(self, raw: Rows) -> Tensor:
        return self.of_rescaled(self.encoder.rescale(raw))

    def of_rescaled(self, rescaled: Rows) -> Tensor:
        outputs = self.encoder.layer_outputs(rescaled, [name for name, _ in self.layers])
        pairs = zip(outputs, self.layers, strict=True)
        return torch.cat([pool(output, size) for output, (_, size) in pairs], dim=1)


def named_layers(
    encoder: Encoder, architecture: Architecture, layer: Any, pool_size: Any
) -> list[tuple[str, int | None]]:
    """Resolve a featurizer's ``layer`` and ``pool_size`` to names, each with its grid."""
    check_number("pool_size", pool_size, 1, integer=True, also=["auto", None])
    known = encoder.layer_names()
    names = list(layer) if isinstance(layer, list | tuple) and layer else [layer]
    if unknown := [name for name in names if name != "auto" and name not in known]:
        listed = known if len(known) <= 20 else [name for name in known if "." not in name]
        raise ValueError(
            f"The encoder has no layer {unknown[0]!r}. Use 'auto', one of {listed}, or the "
            "dotted name of a submodule of these."
        )
    names = [unless_auto(name, architecture.layer or "") for name in names]
    return [(name, unless_auto(pool_size, architecture.pool_sizes.get(name, 1))) for name in names]


class EnlargedLayers(PooledLayers):
    """Pooled layers of images that are first enlarged by a factor."""

    def __init__(
        self, encoder: Encoder, layers: Sequence[tuple[str, int | None]], zoom: float
    ) -> None:
        super().__init__(encoder, layers)
        self.zoom = zoom

    def of_rescaled(self, rescaled: Rows) -> Tensor:
        assert isinstance(rescaled, Tensor)
        return super().of_rescaled(enlarge(rescaled, self.zoom))


class LayerMap(nn.Module):
    """One named layer of an encoder, as it is."""

    def __init__(self, encoder: Encoder, layer: str) -> None:
        super().__init__()
        self.encoder = encoder
        self.layer = layer

    def forward(self, raw: Rows) -> Tensor:
        return self.encoder.layer_outputs(self.encoder.rescale(raw), [self.layer])[0]


class UnitNorm(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors)


class StableProjection(nn.Module):
    """The directions in which images differ most, relative to how much their views differ.

    This is linear discriminant analysis with each image as its own class. It makes Euclidean
    distance ignore what the augmentation changes, which is what nearest neighbours need.
    """

    mean: Tensor
    axes: Tensor

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(n_in))
        self.register_buffer("axes", torch.zeros(n_in, n_out))

    def forward(self, activations: Tensor) -> Tensor:
        return _EMBEDDING_NORM * F.normalize((_shifted_sqrt(activations) - self.mean) @ self.axes)

    def fit(self, moments: Mapping[str, Any], rough: bool = False) -> None:
        """``rough`` solves in a randomised subspace of high variance, which is much faster."""
        device = "cpu" if self.mean.is_mps else self.mean.device  # MPS has no float64
        mean, second, within = (
            torch.tensor(moments[name], device=device).double()
            for name in ("mean", "second", "within")
        )
        self.mean.copy_(mean.float())
        total = second - mean.outer(mean)
        ridge = _ridge(within, total)
        basis = None
        if rough:
            draws = torch.randn(self.axes.shape, generator=torch.Generator().manual_seed(0))
            basis = torch.linalg.qr((total + within) @ draws.to(total))[0]
            total, within = (basis.T @ moment @ basis for moment in (total, within))
        whiten = _whitening(within, ridge)
        # With few images, the views supply the directions that the images themselves lack.
        ratio = whiten @ (total + 0.01 * within) @ whiten.T
        ratios, axes = torch.linalg.eigh(ratio)
        axes = (axes * ratios.clamp_min(1e-12) ** _EIGENVALUE_POWER).flip(1)
        axes = whiten.T @ axes[:, : self.axes.shape[1]]
        axes = (axes if basis is None else basis @ axes).float()
        self.axes.copy_(axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign())


def view_moments(pairs: Iterable[tuple[Tensor, Tensor]], n_searched: int = 0) -> dict[str, Any]:
    """The mean, second moment and within-image scatter of (image, view) pairs of activations.

    Among the first ``n_searched`` images, mutual neighbours count as views of each other too.
    """
    first, second = (_shifted_sqrt(torch.cat(side)) for side in zip(*pairs, strict=True))
    mean = first.mean(0)
    total, within = (part.T @ part / len(first) for part in (first - mean, second - first))
    total, within = total.cpu(), within.cpu()
    if n_searched >= _IMAGES_FOR_NEIGHBORS[0]:
        whiten = _whitening(within.double(), _ridge(within, total)).to(first)
        centred = first[:n_searched] - mean
        rows, others = _mutual_neighbors(F.normalize(centred @ whiten.T))
        differences = centred[rows] - centred[others]
        within += _WEIGHT_OF_NEIGHBORS * (differences.T @ differences).cpu() / max(len(rows), 1)
    mean = mean.cpu().double()
    moments = {"mean": mean, "second": total.double() + mean.outer(mean), "within": within}
    return {name: value.cpu().numpy() for name, value in moments.items()}


def _mutual_neighbors(directions: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair of mutual nearest neighbours, once. Duplicates are excluded."""
    count = sum(len(directions) >= needed for needed in _IMAGES_FOR_NEIGHBORS)
    cosines = (part @ directions.T for part in directions.split(1000))
    nearest = torch.cat([c.masked_fill(c > 0.9999, -1).topk(count).indices for c in cosines])
    rows = torch.arange(len(directions), device=directions.device)[:, None].expand_as(nearest)
    mutual = (nearest[nearest] == rows[..., None]).any(2) & (rows < nearest)
    return rows[mutual], nearest[mutual]


def _ridge(within: Tensor, total: Tensor) -> Tensor:
    # The second term takes over when the augmentation changes little or nothing.
    return _SHRINKAGE * within.diagonal().mean() + 1e-3 * total.diagonal().mean() + 1e-12


def _whitening(within: Tensor, ridge: Tensor) -> Tensor:
    eye = torch.eye(len(within), dtype=within.dtype, device=within.device)
    factor = torch.linalg.cholesky(within + ridge * eye)
    return torch.linalg.solve_triangular(factor, eye, upper=False)


def _shifted_sqrt(activations: Tensor) -> Tensor:
    """The shift avoids zero, where a square root magnifies rounding and has no gradient."""
    return (activations + 0.01).sqrt()
