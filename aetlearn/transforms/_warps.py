"""Batched warps. Coordinates run from -1 to 1 across the image, x rightwards and y downwards."""

import torch
import torch.nn.functional as F
from torch import Tensor

PADDING_MODES = {"reflect": "reflection", "edge": "border", "grey": "zeros"}


def uniform(like: Tensor, *shape: int, low: float = -1.0, high: float = 1.0) -> Tensor:
    """Draw ``shape`` uniform values for each row of ``like``, on its device."""
    return torch.rand(len(like), *shape, device=like.device) * (high - low) + low


def matrices(*entries: Tensor | float) -> Tensor:
    """Build (n, 3, 3) matrices from their first six or eight entries, row by row."""
    like = next(entry for entry in entries if isinstance(entry, Tensor))
    all_nine = [*entries, *[0.0] * (8 - len(entries)), 1.0]
    columns = [e if isinstance(e, Tensor) else torch.full_like(like, e) for e in all_nine]
    return torch.stack(columns, dim=1).view(-1, 3, 3)


def invert(matrix: Tensor) -> Tensor:
    """Invert homographies by their adjugates: ``torch.linalg.inv`` waits for the GPU."""
    a, b, c = matrix.unbind(1)
    crosses = [torch.linalg.cross(*pair) for pair in ((b, c), (c, a), (a, b))]
    adjugate = torch.stack(crosses, dim=2)
    return adjugate / adjugate[:, 2:, 2:]


def square_to_corners(corners: Tensor) -> Tensor:
    """Homographies that take the image's corners, clockwise from top left, to (n, 4, 2) points."""
    p0, p1, p2, p3 = corners.unbind(1)
    across, down, skew = p1 - p2, p3 - p2, p0 - p1 + p2 - p3

    def cross(u: Tensor, v: Tensor) -> Tensor:
        return (u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0])[:, None]

    g, h = cross(skew, down) / cross(across, down), cross(across, skew) / cross(across, down)
    # These are the columns for the unit square; halving and adding them recentres it.
    x_axis = torch.cat([p1 - p0 + g * p1, g], dim=1) / 2
    y_axis = torch.cat([p3 - p0 + h * p3, h], dim=1) / 2
    origin = F.pad(p0, (0, 1), value=1.0) + x_axis + y_axis
    return torch.stack([x_axis, y_axis, origin], dim=2) / origin[:, 2:, None]


def identity_grid(images: Tensor) -> Tensor:
    """The (h, w, 2) coordinates of the pixels' centres."""
    ys, xs = ((2 * torch.arange(n, device=images.device) + 1) / n - 1 for n in images.shape[2:])
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=2)


def source_grid(images: Tensor, output_to_input: Tensor) -> Tensor:
    """For each output pixel, the (n, h, w, 2) point that it is read from."""
    points = F.pad(identity_grid(images), (0, 1), value=1.0).flatten(0, 1)
    moved = output_to_input @ points.T
    return (moved[:, :2] / moved[:, 2:]).unflatten(2, images.shape[2:]).permute(0, 2, 3, 1)


def displacements(images: Tensor, coarse: Tensor) -> Tensor:
    """Spread (n, 2, g, g) displacements smoothly over the pixels, as (n, h, w, 2)."""
    field = F.interpolate(coarse, images.shape[2:], mode="bilinear", align_corners=True)
    return field.permute(0, 2, 3, 1)


def within_centres(images: Tensor, grid: Tensor) -> Tensor:
    """Move points that lie beyond the outermost pixels' centres onto them."""
    limits = 1 - 1 / images.shape[3], 1 - 1 / images.shape[2]
    return torch.stack([grid[..., i].clamp(-r, r) for i, r in enumerate(limits)], dim=3)


def resample(images: Tensor, grid: Tensor, fill: str) -> Tensor:
    """Read the images bilinearly at the points in ``grid``."""
    if fill == "grey":
        return F.grid_sample(images - 0.5, grid, align_corners=False) + 0.5
    if fill == "edge" and images.is_mps:  # where older torch lacks that padding
        return F.grid_sample(images, within_centres(images, grid), align_corners=False)
    return F.grid_sample(images, grid, padding_mode=PADDING_MODES[fill], align_corners=False)
