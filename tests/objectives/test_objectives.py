"""Losses and their gradients against slow, direct writings of the equations."""

import math

import pytest
import torch
from helpers import quick_aet

from aetlearn import DisCoderClassifier, DisCoderClusterer, RotNetFeaturizer
from aetlearn._data.batches import Batch
from aetlearn._data.source import InputSpec
from aetlearn._modalities.registry import modality_of
from aetlearn._objectives.queue import Queue
from aetlearn._objectives.regularizers import chamfer_distance, feature_matching
from aetlearn._objectives.sphere import select_codes
from aetlearn.losses import discoder_loss, gaussian_discoder_loss, info_nce_loss
from aetlearn.transforms import Projective, SparseRows


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def assert_same_with_gradients(fast, slow, inputs):
    torch.testing.assert_close(fast, slow)
    gradients = [torch.autograd.grad(loss, inputs, retain_graph=True) for loss in (fast, slow)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def slow_discoder(p, z):
    return sum(sum(row[k] for row in p).log() - p[i, k].log() for i, k in enumerate(z)) / len(z)


def test_discoder_loss():
    logits, z = random(7, 3), [0, 1, 2, 2, 1, 0, 0]
    fast = discoder_loss(logits.log_softmax(1), torch.eye(3)[z])
    assert_same_with_gradients(fast, slow_discoder(logits.softmax(1), z), logits)


def test_discoder_loss_at_its_landmarks():
    balanced, collapsed = torch.eye(3).repeat(4, 1), torch.eye(3)[[0] * 12]
    assert discoder_loss((50 * balanced).log_softmax(1), balanced) == pytest.approx(math.log(4))
    assert discoder_loss((50 * collapsed).log_softmax(1), collapsed) == pytest.approx(math.log(12))


def test_the_papers_step_selects_by_q_over_the_queue():
    X, prior = torch.randn(40, 5), [0.5, 0.3, 0.2]
    options = {"selection": "same_view", "view": None, "encoder": "linear", "cluster_prior": prior}
    objective = DisCoderClusterer(3, max_epochs=0, **options).fit(X).objective_
    objective(Batch(X[:25]))
    fast, p = objective(Batch(X[25:]))["loss"], objective.encoder(X).softmax(1)
    z = [max(range(3), key=lambda k: prior[k] * row[k] / p[:, k].sum()) for row in p[25:]]
    assert_same_with_gradients(fast, slow_discoder(p[25:], z), list(objective.parameters()))


def test_entropy_penalties_on_negative_samples():
    X, logits = torch.randn(9, 2), random(5, 1, 3)
    p = logits.softmax(2)
    clustering = DisCoderClusterer(3, init="random", max_epochs=0).fit(X).objective_
    labelled = DisCoderClassifier(max_epochs=0).fit(X, [0, 1, 2] * 3).objective_
    slow = sum(v * v.log() for v in p.flatten()) / 5
    torch.testing.assert_close(clustering.negative_entropy(p.log()), slow, atol=1e-6, rtol=0)
    slow = -sum(v.log() for v in p.flatten()) / 15
    assert_same_with_gradients(labelled.negative_entropy(p.log()), slow, logits)


@pytest.mark.parametrize("cls", [DisCoderClusterer, DisCoderClassifier])
def test_encoder_and_generator_each_get_gradients_in_their_own_phase(cls):
    X, y = torch.rand(12, 1, 16, 16), torch.arange(12) % 3
    objective = cls(max_epochs=0, regularizer="generator").fit(X, y).objective_.train()
    for phase, learner in enumerate(["encoder", "generator"]):
        objective.zero_grad()
        objective(Batch(X, y, X), phase)["loss"].backward()
        learning = {n.split(".")[0] for n, w in objective.named_parameters() if w.grad is not None}
        assert learning == {learner}


def test_feature_matching():
    real, fake, z = random(6, 4), random(6, 4), torch.tensor([0, 0, 0, 1, 1, 3])

    def distance(rows):
        return ((real[rows].mean(0) - fake[rows].mean(0)) ** 2).sum()

    slow = distance(z >= 0) + sum((z == k).sum() * distance(z == k) for k in (0, 1, 3)) / 6
    fast = feature_matching(real, fake, torch.eye(4, dtype=torch.float64)[z])
    assert_same_with_gradients(fast, slow, (real, fake))


def test_chamfer_distance():
    real, fake, z = random(6, 4), random(6, 4), [0, 0, 0, 1, 1, 3]

    def to_nearest(rows, others):
        alike = [[j for j in range(6) if z[j] == z[i]] for i in range(6)]
        return sum(min((rows[i] - others[j]).norm() for j in alike[i]) for i in range(6)) / 6

    slow = 0.25 * to_nearest(fake, real) + 0.75 * to_nearest(real, fake)
    fast = chamfer_distance(real, fake, torch.eye(4, dtype=torch.float64)[z])
    assert_same_with_gradients(fast, slow, (real, fake))


def log_q(z, mean, others, variance=0.3):
    def density(centre):
        return (-((z - centre) ** 2).sum() / (2 * variance)).exp()

    return density(mean).log() - sum(map(density, others)).log()


def test_sphere_loss():
    means, codes = random(6, 3), torch.nn.functional.normalize(random(6, 3))
    slow = -sum(log_q(z, mean, means) for z, mean in zip(codes, means, strict=True)) / 6
    assert_same_with_gradients(gaussian_discoder_loss(means, codes, 0.3), slow, means)


def test_selection_climbs_q_on_the_sphere():
    means = torch.nn.functional.normalize(torch.randn(30, 4))
    codes = select_codes(means, means, torch.zeros(30), 0.3)
    torch.testing.assert_close(codes.norm(dim=1), torch.ones(30))
    assert all(log_q(z, m, means) > log_q(m, m, means) for z, m in zip(codes, means, strict=True))


def test_info_nce_loss():
    views = random(4, 3), random(4, 3)
    slow = 0
    for first, second in (views, views[::-1]):
        for i, u in enumerate(first):
            weights = [(u @ v / u.norm() / v.norm() / 0.2).exp() for v in second]
            slow = slow - (weights[i] / sum(weights)).log() / 8
    assert_same_with_gradients(info_nce_loss(views), slow, views)


def test_the_papers_aet_loss():
    X, family = torch.rand(5, 1, 16, 16), Projective(target="matrix")
    options = {"transformation": family, "contrastive_weight": 0, "view": None, "normalize": None}
    objective = quick_aet(max_epochs=0, **options).fit(X).objective_
    torch.manual_seed(1)
    fast = objective(Batch(X))["loss"]
    torch.manual_seed(1)
    slow = 0
    for x, t in zip(X.split(1), family.sample(X).split(1), strict=True):
        codes = torch.cat([objective.encoder(x), objective.encoder(family.apply(x, t))], 1)
        slow = slow + ((objective.decoder(codes) - family.matrix(t).flatten()[:8]) ** 2).mean() / 5
    assert_same_with_gradients(fast, slow, list(objective.parameters()))


def test_default_projective_loss():
    family, outputs = Projective(), random(4, 13)
    drawn = family.sample(outputs).double()
    slow = 0
    for output, (turn, scale, *shifts) in zip(outputs, drawn, strict=True):
        targets = [(scale - 1) / 0.2, *(shift / 0.125 for shift in shifts)]
        slow = slow + sum((o - t) ** 2 for o, t in zip(output[:9], targets, strict=True)) / 9
        slow = slow - output[9:].softmax(0)[int(turn)].log()
    assert_same_with_gradients(family.loss(outputs, drawn).sum(), slow, outputs)


def test_rotnet_loss():
    X = torch.rand(3, 1, 16, 16)
    objective = RotNetFeaturizer(max_epochs=0, view=None, encoder="strided").fit(X).objective_
    network = torch.nn.Sequential(objective.encoder, objective.decoder, torch.nn.Softmax(1))
    slow = -sum(network(x.rot90(k, (2, 3)))[0, k].log() for x in X.split(1) for k in range(4)) / 12
    assert_same_with_gradients(objective(Batch(X))["loss"], slow, list(objective.parameters()))


def test_negative_samples_keep_lengths_and_weights_and_draw_words_by_frequency():
    columns = torch.tensor([0, 0, 0, 1]).repeat(1000)
    rows = SparseRows(torch.arange(0, 4001, 4), columns, torch.rand(4000))
    negatives = modality_of(InputSpec("documents", (2,))).negative_samples(rows)
    assert torch.equal(negatives.offsets, rows.offsets) and torch.equal(
        negatives.values, rows.values
    )
    assert negatives.columns.float().mean() == pytest.approx(0.25, abs=0.03)
    assert (negatives.columns != columns).float().mean() > 0.3


def test_queue_keeps_the_latest_rows():
    queue = Queue(4, ())
    assert queue.push(torch.tensor([1.0, 2, 3]))[1].exp().tolist() == [1, 1, 1, 0]
    assert queue.push(torch.tensor([4.0, 5]))[0].tolist() == [4, 5, 1, 2]
