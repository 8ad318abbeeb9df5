"""A training step: its optimiser, its precision and its graph."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, quick_aet
from operations import Operations
from saved_models.make import Epochs
from sklearn.base import clone
from skorch.callbacks import Callback
from torch import nn

from aetlearn import DisCoderClassifier
from aetlearn._networks.compact import compact
from aetlearn._networks.layers import ConvUnit, DenseUnit
from aetlearn._training import optimizers
from aetlearn._training.optimizers import Muon, make_optimizer
from aetlearn.transforms import Affine, Color, ImageView, Projective


def units():
    torch.manual_seed(0)
    parts = ConvUnit(3, 8), ConvUnit(1, 16), ConvUnit(3, 8), DenseUnit(20, 6), DenseUnit(5, 12)
    return nn.ModuleList(parts).to(memory_format=torch.channels_last)


def plain_muon(weight, gradients, rate):
    momentum = torch.zeros_like(weight)
    for gradient in gradients:
        momentum = 0.8 * momentum + gradient
        u, values, v = torch.linalg.svd((gradient + 0.8 * momentum).flatten(1), full_matrices=False)
        values = values / values.norm()
        for _ in range(3):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        update = (u * values @ v).reshape(weight.shape)
        weight = weight * len(weight) ** 0.5 / weight.norm() - 30 * rate * update
    return weight


@pytest.mark.parametrize("padded", [False, True])
def test_batched_muon_turns_each_weight_as_if_alone(padded, monkeypatch):
    if padded:
        monkeypatch.setattr(optimizers, "_group", lambda weights, dtype: [weights] * bool(weights))
    module = units()
    weights = [unit[0].weight for unit in module]
    gradients = [torch.randn(3, *weight.shape) for weight in weights]
    expected = [plain_muon(w.detach(), g, 0.01) for w, g in zip(weights, gradients, strict=True)]
    optimizer = make_optimizer("muon", module, 0.01, 0.1, False)
    for step in range(3):
        for weight, own in zip(weights, gradients, strict=True):
            weight.grad = own[step].clone()
        optimizer.step()
    torch.testing.assert_close(weights, expected, atol=1e-4, rtol=0)


def test_muon_launches_few_operations_on_a_gpu():
    with torch.device("meta"):
        module = nn.Sequential(compact((3, 32, 32), 128), DenseUnit(2048, 512))
    weights = [weight for weight in module.parameters() if weight.ndim > 1]
    optimizer = Muon([{"params": weights, "scale_free": True}])
    optimizer.half_precision = True
    for _ in range(2):
        for weight in weights:
            weight.grad = torch.empty_like(weight)
        with Operations() as seen:
            optimizer.step()
    assert seen.names.count("aten.bmm.default") == 3 and len(seen.names) < 50


def test_an_overflow_changes_no_direction_and_leaves_no_trace():
    module = units()
    optimizer, scaler = make_optimizer("muon", module, 0.01, 0, False), torch.amp.GradScaler("cpu")

    def step(factor):
        optimizer.zero_grad()
        scaler.scale(factor * sum(w.sin().sum() for w in module.parameters())).backward()
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        return [(weight / weight.norm()).detach() for weight in module.parameters()]

    first = step(1.0)
    torch.testing.assert_close(step(torch.inf), first)
    assert all((a - b).abs().max() > 1e-3 for a, b in zip(step(1.0)[::3], first[::3], strict=True))


class FirstGradients(Callback):
    gradients = None

    def on_grad_computed(self, net, named_parameters, **_):
        if self.gradients is None:
            self.gradients = torch.cat([weight.grad.flatten() for _, weight in named_parameters])


def test_float16_has_the_gradients_of_float32_from_its_first_step(digits):
    seen = []
    for precision in ("float32", "float16"):
        callbacks = [FirstGradients()]
        options = {"precision": precision, "callbacks": callbacks, "view": None, "random_state": 0}
        DisCoderClassifier(encoder="mlp", **options).partial_fit(
            digits[0][:32].reshape(32, 64), digits[1][:32]
        )
        seen.append(callbacks[0].gradients)
    assert 0 < (seen[0] - seen[1]).norm() < 0.1 * seen[0].norm()


def test_float16_learns_and_resumes_exactly(digits, tmp_path):
    X, y = digits[0][:96].reshape(96, 64), digits[1][:96]
    options = {"precision": "float16", "optimizer": "muon", "batch_size": 32, "random_state": 0}
    model = DisCoderClassifier(encoder="mlp", max_epochs=5, **options)
    unbroken = clone(model).fit(X, y)
    assert unbroken.score(X, y) > 0.8
    with pytest.raises(KeyboardInterrupt):
        model.set_params(checkpoint_dir=tmp_path, callbacks=[Epochs(3)]).fit(X, y)
    assert_same_weights(model.set_params(callbacks=None).fit(X, y), unbroken)


@pytest.fixture
def graphs(monkeypatch):
    """Those that ``torch.compile`` captures. They are run as they are."""
    captured = []

    def backend(graph, inputs):
        captured.append(graph)
        return graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return captured


def test_a_compiled_step_is_one_graph_with_the_same_result(digits, graphs):
    family = [Projective(target="standardized"), Affine(), Color(), "elastic"]
    model = quick_aet(transformation=family, precision="float32", max_epochs=3)
    compiled = copy.deepcopy(model).set_params(compile=True).fit(digits[0][:16])
    assert len(graphs) == 1 or torch.__version__ < "2.7"  # torch 2.6 traces it in three pieces
    losses = [
        [row["train_loss"] for row in m.history_] for m in (compiled, model.fit(digits[0][:16]))
    ]
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    "params, name",
    [({"transformation": [Color(), Affine(shear=99)]}, "shear"), ({"view": ImageView(-1)}, "crop")],
)
def test_a_fit_names_a_bad_parameter_of_a_transformation(digits, graphs, compile, params, name):
    with pytest.raises(ValueError, match=name):
        quick_aet(compile=compile, **params).fit(digits[0][:16])
