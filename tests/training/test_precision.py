import numpy as np
import pytest
import torch
from helpers import quick_aet
from torch import nn

from aetlearn._training.convolutions import narrow_convolutions_in_float32


@pytest.mark.parametrize("shape", [(8, 8), (32, 2)], ids=["square", "narrow"])
def test_mixed_precision_learns_as_float32_does(digits, shape):
    X = digits[0][:96].reshape(96, *shape)
    fits = [quick_aet(max_epochs=4, precision=name) for name in ("float32", "bfloat16")]
    losses = [[row["train_loss"] for row in fit.fit(X).history_] for fit in fits]
    np.testing.assert_allclose(*losses, rtol=0.05)
    assert losses[1][-1] < 0.85 * losses[1][0]
    assert not any(layer._forward_hooks for layer in fits[1].objective_.modules())


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
@pytest.mark.parametrize("height", [1, 2, 13])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_strided_convolutions_of_narrow_maps_are_right_in_bfloat16(kind, height, width):
    """Without the remedy, this fails only on a CPU with AMX."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layer, maps = kind(48, 96, 3, 2, 1), torch.randn(8, 48, height, width, requires_grad=True)
    results = []
    with narrow_convolutions_in_float32(layer, maps.device):
        for half in (False, True):
            with torch.autocast("cpu", enabled=half):
                output = layer(maps).float()
            gradients = torch.autograd.grad(output.square().sum(), (maps, layer.weight))
            results.append((output.detach(), *gradients))
    for exact, rounded in zip(*results, strict=True):
        assert (exact - rounded).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize("by_backend", [False, True])
def test_a_callers_tf32_is_off_in_fits_and_predictions_and_back_afterwards(digits, by_backend):
    matmul, seen = torch.backends.cuda.matmul, set()
    if not hasattr(matmul, "fp32_precision"):
        pytest.skip("needs torch 2.9")
    model = quick_aet(
        max_epochs=1, layer="block1", view=lambda X: seen.add(matmul.fp32_precision) or X
    )
    try:
        if by_backend:
            matmul.fp32_precision = "tf32"
        else:
            torch.set_float32_matmul_precision("high")
        first_block = model.fit(digits[0][:20]).encoder_.backbone.block1
        first_block.register_forward_hook(
            lambda *_: seen.add(f"predicts in {matmul.fp32_precision}")
        )
        model.transform(digits[0][:5])
        assert seen == {"ieee", "predicts in ieee"} and matmul.fp32_precision == "tf32"
        assert by_backend or torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
