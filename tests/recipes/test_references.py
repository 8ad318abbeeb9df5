"""Twenty steps of each recipe against those of a reference that knows nothing of aetlearn.

The two share their first weights, the rows of each batch and the state of torch's generator.
Networks are narrow and batches small. Losses, optimisers and learning rates are the real ones.
"""

import ast
import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import reference_aet
import reference_discoder
import torch
import torch.nn.functional as F
from sklearn.datasets import load_sample_images
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback

from aetlearn import recipes
from aetlearn._fitting import networks
from aetlearn._networks import published
from aetlearn._networks.catalog import IMAGE_ARCHITECTURES
from aetlearn._objectives import sphere

N_STEPS, N_IMAGES, BATCH_SIZE, SEED = 20, 60, 5, 0
NIN_WIDTH = 12
QUEUE_DIVISOR = 50  # so that the queues fill and wrap


@pytest.fixture(autouse=True)
def without_kinks(monkeypatch):
    """Give both sides smooth stand-ins for ReLU and max pooling.

    Where rounding puts one input on the other side of a kink, the gradient changes by a percent.
    That happens every few steps, and after twenty the weights would have little in common.
    """

    def root_mean_square(maps, size, stride, padding, *_, **__):
        return F.avg_pool2d(maps.square(), size, stride, padding).sqrt()

    monkeypatch.setattr(F, "relu", lambda x, inplace=False: F.softplus(x))
    monkeypatch.setattr(F, "leaky_relu", lambda x, slope, *_: F.softplus(x).lerp(x, slope))
    monkeypatch.setattr(F, "max_pool2d", root_mean_square)


@pytest.fixture(autouse=True)
def dropout_by_index(monkeypatch):
    """torch fills its masks in the order of memory, and the recipes keep channels last."""

    def dropout(x, p, training, inplace):
        return x * (torch.rand(x.shape) >= p) / (1 - p) if training else x

    monkeypatch.setattr(F, "dropout", dropout)


@pytest.fixture
def narrow_nin(monkeypatch):
    build = published.nin_of_width
    monkeypatch.setattr(published, "nin_of_width", lambda channels, _: build(channels, NIN_WIDTH))


@pytest.fixture
def short_queues(monkeypatch):
    for module, name in (networks, "_PAPER_QUEUE_SIZE"), (sphere, "QUEUE_SIZE"):
        monkeypatch.setattr(module, name, getattr(module, name) // QUEUE_DIVISOR)


def set_widths(monkeypatch, encoder, **widths):
    narrow = replace(IMAGE_ARCHITECTURES[encoder], **widths)
    monkeypatch.setitem(IMAGE_ARCHITECTURES, encoder, narrow)


def crops(side):
    photos = [photo[::3, ::3] for photo in load_sample_images().images]
    places = np.random.RandomState(SEED).choice(75 * 75, N_IMAGES, replace=False)
    corners = [divmod(place, 75) for place in places]
    X = np.stack([photos[i % 2][y : y + side, x : x + side] for i, (y, x) in enumerate(corners)])
    X[0, 0, :2] = [[0], [255]]  # the recipes take black and white from the data
    return X


def as_images(X):
    return torch.from_numpy(X.reshape(*X.shape[:3], -1)).movedim(3, 1).contiguous() / 255


def tensors_of(*modules):
    """The weights and running statistics, in the order of the layers."""
    named = [item for module in modules for item in module.state_dict().items()]
    return [(name, tensor) for name, tensor in named if tensor.is_floating_point()]


def trained_tensors(objective):
    """The recipe's counterparts of the reference's tensors."""
    head = getattr(objective, "decoder", getattr(objective, "head", objective.encoder.head))
    tensors = [tensor for _, tensor in tensors_of(objective.encoder.backbone, head)]
    if getattr(objective, "generator", None) is None:
        return tensors
    # Batch norm cancels these biases, which the reference lacks. Adam would move them by their
    # gradients' rounding errors, and the running means with them.
    layers, cancelled = objective.generator.network, ("4.bias", "7.bias")
    for name in cancelled:
        layers.get_parameter(name).requires_grad_(False)
    return tensors + [tensor for name, tensor in tensors_of(layers) if name not in cancelled]


class Enough(Exception):
    pass


class Alongside(Callback):
    """Trains the reference on each batch of a fit, and stops the fit after ``N_STEPS``."""

    def __init__(self, reference, X, y, counterparts):
        self.reference, self.counterparts = reference, counterparts
        self.images, self.y = as_images(X), y

    def on_train_begin(self, net, **_):
        self.expected = dict(tensors_of(self.reference))
        self.actual = dict(zip(self.expected, self.counterparts(net.module_), strict=True))
        for name, tensor in self.expected.items():
            tensor.copy_(self.actual[name].reshape(tensor.shape))
        self.travelled = dict.fromkeys(self.expected, 0.0)
        self.losses, self.expected_losses = [], []
        # on_batch_end is not told the generator's loss.
        net.module_.register_forward_hook(lambda _, __, out: self.losses.append(out["loss"].item()))

    def on_batch_begin(self, net, batch, **_):
        rows = [self.find(part) for part in (batch.X, batch.labeled) if part is not None]
        inputs = [self.images[part] for part in rows]
        if self.y is not None:
            inputs.append(torch.tensor(self.y).long()[rows[-1]])
        before = copy.deepcopy(self.expected)
        with torch.random.fork_rng([]):  # so that the recipe draws the same numbers
            self.expected_losses += self.reference.step(*inputs)
        for name, tensor in self.expected.items():
            self.travelled[name] += tensor.dist(before[name])

    def on_batch_end(self, net, **_):
        if net.step_ == N_STEPS:
            raise Enough

    def find(self, raw):
        return torch.cdist(raw.flatten(1) / 255, self.images.flatten(1)).argmin(1)


def assert_same_steps(recipe, reference, X, y=None, counterparts=trained_tensors, tolerance=1e-4):
    """Losses agree within the tolerance, and tensors within 20 times it of the way they went.

    Rounding commonly makes for a fiftieth of that, and with an unlucky seed for half.
    """
    both = Alongside(reference, X, y, counterparts)
    recipe.set_params(batch_size=BATCH_SIZE, precision="float32", random_state=SEED)
    with pytest.raises(Enough):
        recipe.set_params(callbacks=[both]).fit(X, y)
    assert both.losses == pytest.approx(both.expected_losses, rel=tolerance, abs=tolerance)
    for name, expected in both.expected.items():
        error = expected.dist(both.actual[name].reshape(expected.shape))
        assert error <= 20 * tolerance * both.travelled[name], name


@pytest.mark.parametrize("module", [reference_aet, reference_discoder], ids=["aet", "discoder"])
def test_references_import_only_torch_and_the_standard_library(module):
    nodes = list(ast.walk(ast.parse(Path(module.__file__).read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.split(".")[0] for name in names} <= {"copy", "math", "torch"}


@pytest.mark.parametrize("follow", ["program", "paper"])
@pytest.mark.parametrize("family", ["projective", "affine"])
def test_aet(narrow_nin, family, follow):
    reference = reference_aet.AET(NIN_WIDTH, family, follow)
    assert_same_steps(recipes.cifar10_aet(family, follow=follow), reference, crops(32))


def test_rotnet(narrow_nin):
    X = crops(32)
    std, mean = torch.std_mean(as_images(X), (0, 2, 3), correction=0, keepdim=True)
    assert_same_steps(recipes.cifar10_rotnet(), reference_aet.RotNet(NIN_WIDTH, mean, std), X)


def test_one_layer_probe(narrow_nin):
    X, y = crops(32), np.arange(N_IMAGES) % 10
    untrained = FrozenEstimator(recipes.cifar10_aet(share=0, random_state=SEED).fit(X))
    reference = reference_aet.OneLayerProbe(NIN_WIDTH, 10)
    # In batches this small the loss swings by tens, and the swings magnify rounding.
    assert_same_steps(recipes.cifar10_probe(untrained, "1fc"), reference, X, y, tolerance=1e-3)


def test_discoder_clusters(short_queues, monkeypatch):
    build = published._linear_unit

    def narrow(n_in, n_out, *args):  # the first convolution keeps its 64 channels
        return build(64 if n_in == 64 else n_in // 8, n_out // 8, *args)

    monkeypatch.setattr(published, "_linear_unit", narrow)
    set_widths(monkeypatch, "discoder-mnist", generator_width=32)
    reference = reference_discoder.Clusters(16, 32, 3000 // QUEUE_DIVISOR)
    # Some gradients nearly cancel here, and Adam takes full steps along what rounding leaves.
    assert_same_steps(recipes.mnist_discoder(), reference, crops(28)[..., 0], tolerance=1e-3)


def without_label_weights(objective):
    """Leave out the generator's weights for the pseudo-label: the reference's gets noise alone."""
    n_noise = reference_discoder.N_NOISE
    tensors = trained_tensors(objective)
    return [t[:, :n_noise] if t.shape[1:] == (n_noise + 10,) else t for t in tensors]


def test_semi_supervised_discoder(short_queues, monkeypatch):
    set_widths(monkeypatch, "discoder-cifar10", width=8, generator_width=32)
    reference = reference_discoder.SemiSupervised(8, 32, 3000 // QUEUE_DIVISOR)
    # Equally many of each class, as in the paper: the recipe takes its prior from the labels.
    y = np.full(N_IMAGES, -1)
    y[:20] = np.arange(20) % 10
    assert_same_steps(recipes.cifar10_discoder(), reference, crops(32), y, without_label_weights)


def test_discoder_with_real_valued_codes(short_queues, monkeypatch):
    build = published._leaky

    def narrow(n_in, n_out, *args, **kwargs):
        return build(max(3, n_in // 8), n_out // 8, *args, **kwargs)

    monkeypatch.setattr(published, "_leaky", narrow)
    reference = reference_discoder.RealValued(8, 1000 // QUEUE_DIVISOR)
    assert_same_steps(recipes.stl10_discoder(), reference, crops(64))
