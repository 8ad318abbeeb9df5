"""Augmentations. Each makes a random view of a sample that should keep its class."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._checks import check_number
from .._sparse import SparseRows
from ._base import Checked
from ._color import recolor
from ._warps import displacements, matrices, resample, source_grid, uniform


class ImageView(Checked):
    """Augment images by a random crop, warp and colour jitter. It never flips one.

    Parameters
    ----------
    crop : float, default=0.3
        The largest share of a side that is cropped away.
    warp : float, default=0.0
        The strength of a rotation, shear, stretch, shift and elastic distortion. At 1 the
        rotation is up to 20 degrees, which suits handwriting.
    color : float, default=0.4
        The largest relative change of brightness, contrast and saturation. Channels are also
        tinted, and some images turn grey.
    strength : float, default=1.0
        Multiplies the other three. 0 changes nothing.

    References
    ----------
    L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
    auto-encoding transformations rather than data", 2019, arXiv:1901.04596: the pretext task, to
    which we add this augmentation.

    T. Chen, S. Kornblith, M. Norouzi and G. Hinton, "A simple framework for contrastive learning of
    visual representations", 2020, arXiv:2002.05709: random crops with colour jitter.

    P. Y. Simard, D. Steinkraus and J. C. Platt, "Best practices for convolutional neural networks
    applied to visual document analysis", 2003: affine and elastic distortions.
    """

    def __init__(
        self, crop: float = 0.3, warp: float = 0.0, color: float = 0.4, strength: float = 1.0
    ) -> None:
        self.crop = crop
        self.warp = warp
        self.color = color
        self.strength = strength

    def __call__(self, images: Tensor) -> Tensor:
        return self._recolor(self._warp(images))

    def _warp(self, images: Tensor) -> Tensor:
        self._check()
        crop, warp = min(0.9, self.crop * self.strength), self.warp * self.strength
        if not crop and not warp:
            return images
        kept = uniform(images, 1, low=1 - crop) * (crop / 3 * uniform(images, 2)).exp()
        kept = kept.clamp_max(1)
        right, down = (uniform(images, 2) * (1 - kept + 0.15 * warp)).unbind(1)
        angle, zoom, stretch, slant = (warp * uniform(images, 4)).unbind(1)
        cos, sin = (0.35 * angle).cos(), (0.35 * angle).sin()
        width, height = (
            kept[:, 0] * (0.15 * zoom + 0.2 * stretch).exp(),
            kept[:, 1] * (0.15 * zoom).exp(),
        )
        aspect = images.shape[3] / images.shape[2]
        matrix = matrices(
            *(cos * width, (0.3 * slant - sin) * height / aspect, right),
            *(sin * width * aspect, cos * height, down),
        )
        grid = source_grid(images, matrix)
        if warp:
            elastic = 0.06 * warp * torch.randn(len(images), 2, 5, 5, device=images.device)
            grid = grid + displacements(images, elastic)
        return resample(images, grid, "edge")

    def _recolor(self, images: Tensor) -> Tensor:
        color = min(0.9, self.color * self.strength)
        if not color:
            return images
        brightness, contrast, saturation = (1 + color * uniform(images, 3, 1, 1)).split(1, dim=1)
        if images.shape[1] == 3:
            saturation = saturation * (uniform(images, 1, 1, 1, low=0) > 0.4 * color)
        else:  # other channels are separate measurements, which mixing would falsify
            saturation = torch.ones_like(saturation)
        tint = 1 + 0.5 * color * uniform(images, images.shape[1], 1, 1)
        return recolor(images, brightness, contrast, saturation) * tint

    def _check_params(self) -> None:
        for name in ("crop", "warp", "color", "strength"):
            check_number(name, getattr(self, name), 0)


class CropAndFlip(Checked):
    """Augment images by a padded random crop, which shifts by whole pixels, and a random flip.

    Parameters
    ----------
    padding : int, default=4
        The largest shift. Black moves in from the side.
    flip : bool, default=True
        Whether to flip half of the images horizontally. Turn it off where that changes the class.

    References
    ----------
    L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
    auto-encoding transformations rather than data", 2019, arXiv:1901.04596: its authors' program
    trains with this augmentation.

    A. Krizhevsky, I. Sutskever and G. E. Hinton, "ImageNet classification with deep convolutional
    neural networks", 2012: random crops and flips.
    """

    def __init__(self, padding: int = 4, flip: bool = True) -> None:
        self.padding = padding
        self.flip = flip

    def __call__(self, images: Tensor) -> Tensor:
        self._check()
        steps = uniform(images, 2, low=-self.padding, high=self.padding + 1).floor()
        sign = torch.where(uniform(images) < 0, -1.0, 1.0) if self.flip else 1.0
        right, down = 2 * steps[:, 0] / images.shape[3], 2 * steps[:, 1] / images.shape[2]
        grid = source_grid(images, matrices(sign, 0.0, right, 0.0, 1.0, down))
        return F.grid_sample(images, grid, mode="nearest", align_corners=False)

    def _check_params(self) -> None:
        check_number("padding", self.padding, 0, integer=True)


class WordSample(Checked):
    """Augment documents by word dropout: keep a random sample of each one's distinct words.

    Parameters
    ----------
    n_words : int, default=30
        The most words that are kept of a document.
    max_share : float, default=0.5
        The largest share of a document's words that is kept, rounded up.

    References
    ----------
    G. Pandey and A. Dukkipati, "Unsupervised feature learning with discriminative encoder", 2017,
    arXiv:1709.00672: the method, to which we add this augmentation.

    M. Iyyer, V. Manjunatha, J. Boyd-Graber and H. Daumé III, "Deep unordered composition rivals
    syntactic methods for text classification", 2015: word dropout.
    """

    def __init__(self, n_words: int = 30, max_share: float = 0.5) -> None:
        self.n_words = n_words
        self.max_share = max_share

    def __call__(self, rows: SparseRows) -> SparseRows:
        self._check()
        lengths = rows.offsets.diff()[:, None]
        counts = (lengths * self.max_share).ceil().clamp_max(self.n_words)
        slots = torch.arange(self.n_words, device=lengths.device)
        # Every row gets n_words slots, so no shape depends on the draw. Each slot draws from its
        # own stratum of the row, which makes repeats rare. Spare slots get almost zero weight, but
        # draw like the others, since negative samples take words from all slots.
        strata = slots % counts.clamp_min(1) + uniform(lengths, self.n_words, low=0)
        positions = strata * lengths / counts.clamp_min(1)
        entries = rows.offsets[:-1, None] + torch.minimum(positions.long(), lengths - 1)
        entries = torch.where(lengths > 0, entries, len(rows.values))
        offsets = self.n_words * torch.arange(rows.n_rows + 1, device=lengths.device)
        columns, values = F.pad(rows.columns, (0, 1)), F.pad(rows.values, (0, 1))
        weights = values[entries] * torch.where(slots < counts, 1.0, 1e-12)
        return SparseRows(offsets, columns[entries].flatten(), weights.flatten()).with_unit_norm()

    def _check_params(self) -> None:
        check_number("n_words", self.n_words, 1, integer=True)
        check_number("max_share", self.max_share, 0, 1)


class VectorNoise(Checked):
    """Augment vectors by Gaussian noise. The estimators scale them to a variance of about one.

    Parameters
    ----------
    std : float, default=0.5
        The standard deviation of the noise.

    References
    ----------
    G. Pandey and A. Dukkipati, "Unsupervised feature learning with discriminative encoder", 2017,
    arXiv:1709.00672: the method, to which we add this augmentation.

    C. M. Bishop, "Training with noise is equivalent to Tikhonov regularization", 1995: input noise
    as a regulariser.
    """

    def __init__(self, std: float = 0.5) -> None:
        self.std = std

    def __call__(self, vectors: Tensor) -> Tensor:
        self._check()
        return vectors + self.std * torch.randn_like(vectors)

    def _check_params(self) -> None:
        check_number("std", self.std, 0)
