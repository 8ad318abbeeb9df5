"""DisCoder's three experiments on images, written from their equations in plain torch.

Images are ``(n, channels, height, width)`` in 0..1. Chance enters through ``torch.randn`` and
dropout alone, in the order that the recipes use them. The paper does not say which layers have a
bias: here all do, unless batch norm follows. ``step`` trains on a batch, and returns the encoder's
loss and then the generator's.
"""

import copy

import torch
import torch.nn.functional as F
from torch import nn

N_NOISE = 100


class Adam:
    def __init__(self, module, rate):
        self.weights, self.rate, self.n_steps = list(module.parameters()), rate, 0
        self.moments = [torch.zeros(2, *weight.shape) for weight in self.weights]

    @torch.no_grad()
    def descend(self, loss):
        self.n_steps += 1
        gradients = torch.autograd.grad(loss, self.weights)
        for weight, moments, gradient in zip(self.weights, self.moments, gradients, strict=True):
            mean = moments[0].lerp_(gradient, 1 - 0.5) / (1 - 0.5**self.n_steps)
            square = moments[1].lerp_(gradient**2, 1 - 0.999) / (1 - 0.999**self.n_steps)
            weight -= self.rate * mean / (square.sqrt() + 1e-8)
        return loss.item()


class Queue:
    def __init__(self, size):
        self.size, self.rows = size, torch.empty(0)

    def push(self, rows):
        """Return the last outputs, this batch's among them."""
        self.rows = torch.cat([self.rows, rows.detach()])[-self.size :]
        return self.rows


def select(p, queue):
    """The z with the largest q(x, z) = p(z) p(z|x) / sum_j p(z|x_j), for a uniform p(z)."""
    return (p / queue.push(p).sum(0)).argmax(1)


def discoder_loss(p, z):
    """mean_i [log sum_j p(z_i|x_j) - log p(z_i|x_i)]"""
    return (p.sum(0)[z].log() - p[range(len(z)), z].log()).mean()


def generator_of(n_inputs, width, kernels, channels):
    """A 4 x 4 map, which three transposed convolutions enlarge."""
    widths = width, width // 2, width // 4, channels
    layers = [nn.Linear(n_inputs, width * 4 * 4, bias=False), nn.Unflatten(1, (width, 4, 4))]
    for i, kernel in enumerate(kernels):
        enlarge = nn.ConvTranspose2d(widths[i], widths[i + 1], kernel, 2, 1, bias=i == 2)
        layers += [nn.BatchNorm2d(widths[i]), nn.ReLU(), enlarge]
    return nn.Sequential(*layers)


class NormedConvolution(nn.Module):
    """Filters of a fixed length, then a leaky ReLU."""

    def __init__(self, n_in, n_out, kernel, stride=1, padding=0):
        super().__init__()
        self.stride, self.padding = stride, padding
        self.direction = nn.Parameter(torch.zeros(n_out, n_in, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(n_out))
        self.register_buffer("length", torch.zeros(n_out, 1, 1, 1))

    def forward(self, maps):
        filters = self.length * F.normalize(self.direction, dim=(1, 2, 3))
        return F.leaky_relu(F.conv2d(maps, filters, self.bias, self.stride, self.padding), 0.2)


class Clusters(nn.Module):
    """Twenty clusters of MNIST. The published widths are 128 and 256."""

    def __init__(self, width, generator_width, queue_size):
        super().__init__()
        wide = 2 * width
        layers = [nn.Conv2d(1, 64, 4, 2, 1), nn.LeakyReLU(0.2)]
        shapes = (64, width, 4, 2), (width, width, 3, 1), (width, wide, 3, 2), (wide, wide, 3, 1)
        for shape in shapes:
            convolution = nn.Conv2d(*shape, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(shape[1]), nn.LeakyReLU(0.2)]
        self.encoder = nn.Sequential(*layers, nn.Conv2d(wide, 20, 4), nn.Flatten(), nn.Softmax(1))
        self.generator = generator_of(N_NOISE + 20, generator_width, (3, 4, 4), 1)
        self.optimizers = Adam(self.encoder, 2e-4), Adam(self.generator, 2e-4)
        self.queue = Queue(queue_size)

    def p_of_fakes(self, z):
        inputs = torch.cat([torch.randn(len(z), N_NOISE), F.one_hot(z, 20)], 1)
        # Only copies of the running statistics see the fakes.
        copies = copy.deepcopy(dict(self.encoder.named_buffers()))
        return torch.func.functional_call(self.encoder, copies, self.generator(inputs).sigmoid())

    def step(self, images):
        p = self.encoder(images)
        z = select(p, self.queue)
        fake = self.p_of_fakes(z)
        loss = self.optimizers[0].descend(discoder_loss(p, z) + (fake * fake.log()).sum(1).mean())
        return [loss, self.optimizers[1].descend(discoder_loss(self.p_of_fakes(z), z))]


class SemiSupervised(nn.Module):
    """Ten classes of CIFAR-10. The published widths are 96 and 512."""

    def __init__(self, width, generator_width, queue_size):
        super().__init__()
        wide = 2 * width
        self.features = nn.Sequential(
            nn.Dropout(0.2),
            NormedConvolution(3, width, 3, 1, 1),
            NormedConvolution(width, width, 3, 1, 1),
            NormedConvolution(width, width, 3, 2, 1),
            nn.Dropout(0.5),
            NormedConvolution(width, wide, 3, 1, 1),
            NormedConvolution(wide, wide, 3, 1, 1),
            NormedConvolution(wide, wide, 3, 2, 1),
            nn.Dropout(0.5),
            NormedConvolution(wide, wide, 3),
            NormedConvolution(wide, wide, 1),
            NormedConvolution(wide, wide, 1),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.head = nn.Sequential(nn.Linear(wide, 10), nn.Softmax(1))
        self.generator = generator_of(N_NOISE, generator_width, (4, 4, 4), 3).append(nn.Tanh())
        encoder = nn.Sequential(self.features, self.head)
        self.optimizers = Adam(encoder, 2e-4), Adam(self.generator, 2e-4)
        self.queue = Queue(queue_size)

    def features_of_fakes(self, count):
        return self.features(self.generator(torch.randn(count, N_NOISE)))

    def step(self, images, labeled, labels):
        images, labeled = 2 * images - 1, 2 * labeled - 1
        loss = -self.head(self.features(labeled))[range(len(labels)), labels].log().mean()
        p = self.head(self.features(images))
        loss = loss + discoder_loss(p, select(p, self.queue))
        loss = loss - self.head(self.features_of_fakes(len(images))).log().mean()
        loss = self.optimizers[0].descend(loss)
        gap = self.features_of_fakes(len(images)).mean(0) - self.features(images).mean(0)
        return [loss, self.optimizers[1].descend(gap.square().sum())]


def minus_log_q(z, means, others):
    """For each row, with p(z|x) = N(mean, I / 2) and the sum of q over the others."""
    variance = 0.5
    to_others = (z[:, None] - others).square().sum(2) / (2 * variance)
    return (z - means).square().sum(1) / (2 * variance) + (-to_others).logsumexp(1)


class RealValued(nn.Module):
    """Ten codes on the unit sphere for STL-10. The published width is 64."""

    def __init__(self, width, queue_size):
        super().__init__()
        self.encoder = nn.Sequential(
            NormedConvolution(3, width, 5, 2, 2),
            NormedConvolution(width, 2 * width, 5, 2, 2),
            NormedConvolution(2 * width, 4 * width, 5, 2, 2),
            NormedConvolution(4 * width, 8 * width, 8),  # dense, on an 8 x 8 map
            nn.Flatten(),
            nn.Linear(8 * width, 10),
        )
        self.optimizer = Adam(self.encoder, 3e-4)
        self.queue = Queue(queue_size)

    def step(self, images):
        means = self.encoder(2 * images - 1)
        queued = self.queue.push(means)
        # The paper says only "SGD". The start, the three steps and their rate are the recipe's.
        z = F.normalize(means).detach()
        for _ in range(3):
            cost = minus_log_q(z.requires_grad_(), means.detach(), queued).sum()
            z = F.normalize(z - 0.25 * torch.autograd.grad(cost, z)[0]).detach()
        return [self.optimizer.descend(minus_log_q(z, means, means).mean())]
