"""GPU faults, caught without a GPU."""

import multiprocessing
import re
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import one_of_each, quick_aet
from operations import Operations
from sklearn.base import clone
from torch.overrides import TorchFunctionMode

from aetlearn import (
    AETFeaturizer,
    DisCoderClassifier,
    DisCoderClusterer,
    DisCoderFeaturizer,
    recipes,
)
from aetlearn._data import dense
from aetlearn._data.batches import Batch, Batches
from aetlearn._data.dense import ArraySource
from aetlearn._data.source import InputSpec
from aetlearn._modalities.images import modality as images
from aetlearn._modalities.registry import modality_of
from aetlearn._networks.features import StableProjection
from aetlearn._networks.generators import LocalGenerator, small_discriminator
from aetlearn._networks.layers import _average_along
from aetlearn._objectives.local_gan import LocalGAN
from aetlearn._objectives.rotnet import RotNet
from aetlearn._training.devices import prediction_device, resolve_device
from aetlearn.transforms import Affine, CropAndFlip, Projective, SparseRows
from aetlearn.transforms._warps import resample, within_centres

GIB = 2**30


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


class OnlyOnMeta(TorchFunctionMode):
    """Meta tensors hold no values, so a step that reads one back fails too."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        for tensor in tensors_in([args, kwargs]):
            assert tensor.device.type == "meta", f"{function} got a tensor on {tensor.device}"
        return function(*args, **(kwargs or {}))


def step_on_meta(objective, batch):
    objective.to("meta").train()
    for phase in range(objective.n_phases):
        objective(batch, phase)  # sends the cached constants
        with OnlyOnMeta():
            objective(batch, phase)["loss"].backward()
    assert all(weight.grad.is_meta for weight in objective.parameters() if weight.requires_grad)


def test_the_mode_catches_a_stray_tensor():
    stray = torch.tensor([0])
    with pytest.raises(AssertionError, match="on cpu"), OnlyOnMeta():
        torch.zeros(3, device="meta")[stray]


FAMILIES = [
    ["color", "gan", "elastic", "affine"],
    [Affine(target="matrix"), Affine(target="standardized", fill="grey")],
    [Projective(target="matrix"), Projective(target="standardized")],
    [recipes.cifar10_aet(name).transformation for name in ("affine", "projective")],
]
ON_IMAGES = [
    *one_of_each(max_epochs=0),
    *(quick_aet(max_epochs=0, transformation=family) for family in FAMILIES),
    AETFeaturizer(max_epochs=0, view=CropAndFlip(), decoder="mlp", contrastive_weight=0),
    DisCoderClusterer(3, max_epochs=0, regularizer="generator", cluster_prior="learn"),
    DisCoderClusterer(3, max_epochs=0, selection="same_view", encoder="discoder-svhn"),
    DisCoderClassifier(max_epochs=0, regularizer="generator"),
]


@pytest.mark.parametrize("estimator", ON_IMAGES, ids=repr)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.usefixtures("small_fits")
def test_image_step(estimator, channels):
    X, y = torch.rand(8, channels, 17, 20), torch.arange(8) % 3
    objective = estimator.fit(X, y).objective_
    X, y = X.to("meta"), y.to("meta")
    step_on_meta(objective, Batch(X, y, labeled=X, neighbors=X))


@pytest.mark.parametrize(
    "estimator",
    [
        DisCoderClusterer(3, max_epochs=0, regularizer="negative_sampling"),
        DisCoderClassifier(max_epochs=0, regularizer="generator"),
        DisCoderFeaturizer(max_epochs=0),
    ],
    ids=repr,
)
def test_vector_step(estimator):
    objective = estimator.fit(np.eye(9), np.arange(9) % 3).objective_
    X, y = torch.empty(6, 9, device="meta"), torch.empty(6, dtype=torch.long, device="meta")
    step_on_meta(objective, Batch(X, y, labeled=X, neighbors=X))


def test_document_step(documents, monkeypatch):
    def dense_stand_in(columns, weight, offsets, mode, per_sample_weights):
        return (weight[columns] * per_sample_weights[:, None]).sum(0).expand(len(offsets), -1)

    objective = DisCoderClusterer(3, max_epochs=0).fit(documents[0]).objective_
    monkeypatch.setattr(torch.nn.functional, "embedding_bag", dense_stand_in)
    places = torch.empty(20, dtype=torch.long, device="meta")
    step_on_meta(objective, Batch(SparseRows(places[:7], places, places.float())))


def test_local_generator_step():
    gan = LocalGAN(torch.nn.Identity(), LocalGenerator(3, 4), small_discriminator(3))
    step_on_meta(gan, Batch(torch.empty(4, 3, 16, 16, device="meta")))


@pytest.mark.parametrize("estimator", ON_IMAGES[:7], ids=repr)
def test_a_default_step_has_deterministic_gradients_and_no_float64(estimator):
    """CUDA has no deterministic kernel for these, and MPS no float64."""
    X, y = torch.rand(8, 3, 20, 20), torch.arange(8) % 3
    default = clone(estimator)
    if "encoder" in default.get_params():
        default.set_params(encoder="auto")
    with mock.patch.object(StableProjection, "fit"):  # slow, and no part of a step
        objective = default.fit(X, y).objective_.to("meta").train()
    X, y = X.to("meta"), y.to("meta")
    with Operations() as seen:
        objective(Batch(X, y, labeled=X))["loss"].backward()
    banned = r"(adaptive_avg_pool|grid_sampler|upsample_bi|reflection_pad).*backward|nll_loss2d"
    assert any("backward" in name for name in seen.names)
    assert not [name for name in seen.names if re.search(banned, name)]
    assert torch.float64 not in seen.dtypes


@pytest.mark.parametrize("sides", [(4, 8), (5, 7), (1, 3), (2, 2), (13, 6)])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_gpus_pooling_is_adaptive_pooling(sides, size):
    maps = torch.rand(2, 3, *sides)
    expected = F.adaptive_avg_pool2d(maps, size)
    torch.testing.assert_close(_average_along(_average_along(maps, 2, size), 3, size), expected)


def test_edge_filling_for_mps_is_border_padding():
    pictures, grid = torch.rand(2, 3, 5, 8), 2 * torch.randn(2, 5, 8, 2)
    clamped = F.grid_sample(pictures, within_centres(pictures, grid), align_corners=False)
    torch.testing.assert_close(clamped, resample(pictures, grid, "edge"))


@pytest.fixture
def two_gpus(monkeypatch):
    """Return a function that makes this a child process, and gives its device."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    monkeypatch.delenv("LOCAL_RANK", raising=False)

    def gpu_of(name, current=0):
        monkeypatch.setattr(multiprocessing, "current_process", lambda: SimpleNamespace(name=name))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
        assert resolve_device("auto") == resolve_device("cuda")
        return resolve_device("auto").index

    return gpu_of


def test_workers_and_ranks_spread_over_the_gpus(two_gpus, monkeypatch):
    assert [two_gpus(f"LokyProcess-{worker}") for worker in (1, 2, 3)] == [1, 0, 1]
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert two_gpus("MainProcess") == 1


def test_the_current_device_is_respected(two_gpus, monkeypatch):
    assert [two_gpus(f"SpawnProcess-{rank + 1}", current=rank) for rank in (0, 1)] == [0, 1]
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert two_gpus("MainProcess", current=1) == 1


def test_mps_is_taken_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(ValueError, match="no MPS device"):
        resolve_device("mps")
    assert prediction_device("mps").type == "cpu"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (resolve_device("mps").type, resolve_device("auto").type) == ("mps", "cpu")
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 8 * GIB)
    assert gpu_defaults(device="mps").precision == "float32"


def pretend_card(monkeypatch, major=8, n_multiprocessors=108, gib=8):
    card = SimpleNamespace(
        major=major, multi_processor_count=n_multiprocessors, total_memory=gib * GIB
    )
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))


def gpu_defaults(encoder="auto", side=32, device="cuda", task="features"):
    shape = (3, side, side)
    source = ArraySource(np.broadcast_to(np.uint8(0), (50_000, *shape)), shape)
    modality = modality_of(InputSpec("images", shape))
    return modality.defaults(task, source, encoder, torch.device(device))


def test_budget_and_precision_follow_the_card(monkeypatch):
    found = []
    for major, n_multiprocessors in [(6, 28), (7, 40), (7, 80), (8, 72), (9, 132)]:
        pretend_card(monkeypatch, major, n_multiprocessors)
        found.append(gpu_defaults())
    assert [each.precision for each in found] == 3 * ["float16"] + 2 * ["bfloat16"]
    assert (np.diff([each.flops for each in found]) > 0).all()
    assert found[1].flops == found[4].flops / 10  # a T4 and an H100
    assert {(each.width, each.batch_size) for each in found} == {(128, 512)}


@pytest.mark.parametrize(
    "encoder, side", [("auto", 64), ("auto", 96), ("resnet18", 64), ("nin", 64), ("alexnet", 224)]
)
def test_a_whole_step_fits_into_a_card_of_8_gib(encoder, side, monkeypatch):
    pretend_card(monkeypatch)
    state, defaults = torch.get_rng_state(), gpu_defaults(encoder, side)
    assert torch.equal(torch.get_rng_state(), state)
    modality = modality_of(InputSpec("images", (3, side, side)))
    with torch.device("meta"):
        network = modality.build_encoder(encoder.replace("auto", "compact"), defaults.width, None)
        objective = RotNet(network, torch.nn.Linear(modality.code_size(network), 4), lambda x: x)
        X = torch.empty(defaults.batch_size, 3, side, side)
    kept = {}

    def keep(tensor):
        kept[id(tensor.untyped_storage())] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        objective.train()(Batch(X))
    assert 2 * GIB < sum(storage.nbytes() for storage in kept.values()) < 4.2 * GIB


def test_a_larger_card_gets_a_larger_batch(monkeypatch):
    pretend_card(monkeypatch, gib=80)
    assert gpu_defaults("resnet18", 64).batch_size > 400
    pretend_card(monkeypatch)
    assert gpu_defaults(None, 64, task="probe").batch_size <= 128


@pytest.mark.parametrize(
    "error, expected",
    [
        (torch.OutOfMemoryError("CUDA"), r"batch_size \(it was 32\).*image_size \(it was \(16, 16"),
        (RuntimeError("MPS backend out of memory"), "batch_size"),
        (RuntimeError("something else"), "^something else$"),
    ],
)
def test_running_out_of_memory_names_what_to_lower(digits, error, expected):
    def view(_):
        raise error

    with pytest.raises(RuntimeError, match=expected):
        quick_aet(view=view).fit(digits[0][:20])


def test_torchs_cache_counts_as_free_memory(monkeypatch):
    monkeypatch.setattr(dense, "ResidentSource", lambda *_: "resident")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, GIB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: GIB)
    source, gpu = ArraySource(np.zeros((4, 2)), (2,)), torch.device("cuda")
    for allocated, expected in [(0, "resident"), (GIB, source)]:
        monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device, used=allocated: used)
        assert source.on_device(gpu) == expected


def test_labels_reach_the_losses_as_int64():
    y = np.arange(4, dtype=np.int32)
    batches = Batches(ArraySource(np.eye(4), (4,)), 4, torch.device("cpu"), y, initial_labels=y)
    (batch,) = batches.epoch(0)
    assert batch.y.dtype == batch.initial_labels.dtype == torch.int64


def test_a_missing_gpu_stops_a_fit_but_not_a_prediction(digits):
    X = digits[0][:20]
    with pytest.raises(ValueError, match="CUDA devices"):
        quick_aet(device="cuda:99").fit(X)
    model = quick_aet().fit(X)
    expected = model.transform(X)
    np.testing.assert_array_equal(model.set_params(device="cuda:99").transform(X), expected)


def test_a_cpu_without_bfloat16_gets_fewer_epochs_of_a_large_colour_set(monkeypatch):
    shape = (3, 32, 32)
    source = ArraySource(np.broadcast_to(np.uint8(0), (20_000, *shape)), shape)

    def epochs(fast):
        monkeypatch.setattr(images, "has_fast_bfloat16", lambda device: fast)
        spec, cpu = InputSpec("images", shape), torch.device("cpu")
        return (
            modality_of(spec)
            .defaults("features", source, "auto", cpu)
            .epochs(len(source), batch_size=256, flops_per_row=1e8)
        )

    assert (epochs(fast=True), epochs(fast=False)) == (10, 6)
