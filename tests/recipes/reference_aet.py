"""AET, RotNet and the one-layer probe for CIFAR-10, written from their equations in plain torch.

Images are ``(n, 3, 32, 32)`` in 0..1. Points are in pixels from the top left corner, x rightwards
and y downwards. Chance enters through ``torch.rand`` alone, in the order that the recipes use it.
``step`` trains on a batch, and returns the loss in a list.
"""

import math

import torch
import torch.nn.functional as F
from torch import nn

SIDE = 32
CORNERS = SIDE * torch.tensor([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=torch.float64)
COEFFICIENT_MEAN = torch.tensor([0, 0, 16, 0, 0, 16, 0, 0])
COEFFICIENT_STD = torch.tensor([1, 1, 20, 1, 1, 20, 0.015, 0.015])
PIXEL_MEAN, PIXEL_STD, GREY = 0.473, 0.201, 0.5


def nin(width):
    """The four blocks and the global average. The published width is 192."""

    def block(n_in, kernel, widths):
        layers = []
        for n_out, size in zip(widths, (kernel, 1, 1), strict=True):
            convolution = nn.Conv2d(n_in, n_out, size, padding=size // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(n_out), nn.ReLU()]
            n_in = n_out
        return layers

    first, rest = [n * width // 192 for n in (192, 160, 96)], [width] * 3
    return nn.Sequential(
        nn.Sequential(*block(3, 5, first), nn.MaxPool2d(3, 2, 1)),
        nn.Sequential(*block(first[2], 5, rest), nn.AvgPool2d(3, 2, 1)),
        nn.Sequential(*block(width, 3, rest)),
        nn.Sequential(*block(width, 3, rest), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )


def standardize(images):
    return (images - PIXEL_MEAN) / PIXEL_STD


def crop_and_flip(images):
    offsets, flips = (9 * torch.rand(len(images), 2)).long(), torch.rand(len(images)) < 0.5
    crops = []
    for image, (x, y), flip in zip(F.pad(images, (4, 4, 4, 4)), offsets, flips, strict=True):
        crop = image[:, y : y + SIDE, x : x + SIDE]
        crops.append(crop.flip(2) if flip else crop)
    return torch.stack(crops)


def warp(image, matrix):
    """Move the image by the matrix: mix the four pixels around each output pixel's source."""
    y, x = torch.meshgrid(2 * [torch.arange(SIDE, dtype=torch.float64) + 0.5], indexing="ij")
    u, v, w = torch.tensordot(matrix.inverse(), torch.stack([x, y, torch.ones_like(x)]), 1)
    x, y = u / w - 0.5, v / w - 0.5
    framed, result = F.pad(image, (1, 1, 1, 1), value=GREY), 0
    for row in (y.floor(), y.floor() + 1):
        for column in (x.floor(), x.floor() + 1):
            pixels = framed[:, row.clamp(-1, SIDE).long() + 1, column.clamp(-1, SIDE).long() + 1]
            result += (1 - (x - column).abs()) * (1 - (y - row).abs()) * pixels
    return result.float()


def homography(sources, destinations):
    """The matrix, with a last entry of one, that takes four points to four others."""
    equations = []
    for (x, y), (u, v) in zip(sources.tolist(), destinations.tolist(), strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    entries = torch.linalg.solve(sources.new_tensor(equations), destinations.flatten())
    return F.pad(entries, (0, 1), value=1).view(3, 3)


def centred_entries(matrix):
    """The eight free entries of a matrix in coordinates from -1 to 1."""
    to_pixels = matrix.new_tensor([[SIDE / 2, 0, SIDE / 2], [0, SIDE / 2, SIDE / 2], [0, 0, 1]])
    centred = to_pixels.inverse() @ matrix @ to_pixels
    return centred.flatten()[:8] / centred[2, 2]


def projective(draws, follow):
    """A matrix and its target, from ten uniform numbers."""
    turns, scale, shifts = int(4 * draws[0]), 0.8 + 0.4 * draws[1], draws[2:].view(4, 2)
    scaled = SIDE / 2 + scale * (CORNERS - SIDE / 2)
    if follow == "paper":
        # The text does not say whose corners move. As in the recipe, they are the frame's.
        turn = homography(CORNERS, scaled.roll(-turns, 0))
        matrix = homography(CORNERS, CORNERS + 0.125 * SIDE * (2 * shifts - 1)) @ turn
        return matrix, centred_entries(matrix)
    moved = (scaled + (9 * shifts).floor() - 4).roll(-turns, 0)
    coefficients = homography(moved, CORNERS).flatten()[:8]
    return homography(CORNERS, moved), (coefficients - COEFFICIENT_MEAN) / COEFFICIENT_STD


def affine(draws, follow):
    """A matrix and its target, from five uniform numbers."""
    angle, right, down, scale, shear = (2 * draws - 1).tolist()
    angle, scale, shear = math.pi * angle, 1 + 0.3 * scale, math.radians(30) * shear
    shift = 0.2 * SIDE * draws.new_tensor([right, down])
    if follow == "program":
        shift = shift.round()
    cos, sin = math.cos(angle), math.sin(angle)
    # The text leaves the shear open. As in the recipe, it slides rows sideways before the rotation.
    # The authors' program has [[1, -sin], [0, cos]] here, which also shortens the image.
    slant = draws.new_tensor([[1, math.tan(shear)], [0, 1]])
    matrix = torch.eye(3, dtype=torch.float64)
    matrix[:2, :2] = scale * draws.new_tensor([[cos, -sin], [sin, cos]]) @ slant
    matrix[:2, 2] = SIDE / 2 + shift - matrix[:2, :2].sum(1) * SIDE / 2
    if follow == "paper":
        return matrix, centred_entries(matrix)[:6]
    target = cos, sin, *(shift / (0.2 * SIDE)), (scale - 1) / 0.3, shear / math.radians(30)
    return matrix, draws.new_tensor(target)


class NesterovSGD:
    """At a rate of 0.1, which all these schedules keep for 60 epochs or more."""

    def __init__(self, module):
        self.weights = list(module.parameters())
        self.velocities = [torch.zeros_like(weight) for weight in self.weights]

    @torch.no_grad()
    def descend(self, loss):
        gradients = torch.autograd.grad(loss, self.weights)
        for weight, velocity, gradient in zip(
            self.weights, self.velocities, gradients, strict=True
        ):
            gradient = gradient + 5e-4 * weight
            velocity.mul_(0.9).add_(gradient)
            weight -= 0.1 * (gradient + 0.9 * velocity)
        return loss.item()


class AET(nn.Module):
    def __init__(self, width, family, follow):
        super().__init__()
        self.draw, self.n_draws, n_outputs = {
            "projective": (projective, 10, 8),
            "affine": (affine, 5, 6),
        }[family]
        self.follow = follow
        self.encoder = nin(width)
        self.decoder = nn.Sequential(nn.Linear(2 * width, n_outputs))
        if (family, follow) == ("affine", "program"):
            self.decoder.append(nn.Tanh())
        self.optimizer = NesterovSGD(self)

    def step(self, images):
        images = crop_and_flip(images)
        draws = torch.rand(len(images), self.n_draws).double()
        matrices, targets = zip(*(self.draw(row, self.follow) for row in draws), strict=True)
        warped = torch.stack(list(map(warp, images, matrices)))
        codes = [self.encoder(standardize(view)) for view in (images, warped)]
        errors = self.decoder(torch.cat(codes, 1)) - torch.stack(targets).float()
        return [self.optimizer.descend(errors.square().mean())]


class RotNet(nn.Module):
    def __init__(self, width, pixel_mean, pixel_std):
        super().__init__()
        self.pixel_mean, self.pixel_std = pixel_mean, pixel_std
        self.network = nn.Sequential(nin(width), nn.Linear(width, 4))
        self.optimizer = NesterovSGD(self)

    def step(self, images):
        images = (crop_and_flip(images) - self.pixel_mean) / self.pixel_std
        turned = torch.cat([images.rot90(turns, (2, 3)) for turns in range(4)])
        turns = torch.arange(4).repeat_interleave(len(images))
        return [self.optimizer.descend(F.cross_entropy(self.network(turned), turns))]


class OneLayerProbe(nn.Module):
    def __init__(self, width, n_classes):
        super().__init__()
        self.encoder = nin(width).eval()
        self.head = nn.Sequential(
            nn.BatchNorm2d(width, affine=False), nn.Flatten(), nn.Linear(width * 8 * 8, n_classes)
        )
        self.optimizer = NesterovSGD(self.head)

    def step(self, images, labels):
        maps = self.encoder[:2](standardize(crop_and_flip(images))).detach()
        return [self.optimizer.descend(F.cross_entropy(self.head(maps), labels))]
