"""Each objective's total loss and gradient on one batch, against the sum of its written terms.

A fit still learns something without most of these terms, so accuracy does not show that one is
missing. The functions that are taken on trust here are checked in test_objectives.py.
"""

import pytest
import torch
import torch.nn.functional as F
from helpers import QUICK, quick_aet

from aetlearn import DisCoderClassifier, DisCoderClusterer, DisCoderFeaturizer
from aetlearn._data.batches import Batch
from aetlearn._networks.generators import LocalGenerator, small_discriminator
from aetlearn._objectives.distillation import Distillation
from aetlearn._objectives.local_gan import LocalGAN
from aetlearn._objectives.regularizers import chamfer_distance, feature_matching
from aetlearn._objectives.sphere import select_codes
from aetlearn.losses import gaussian_discoder_loss, info_nce_loss
from aetlearn.transforms import ImageView

CLASSES = torch.arange(12) % 3


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def objective_of(cls, X, **params):
    """In evaluation mode, where a row's output does not depend on the rest of its batch."""
    sizes = () if cls is DisCoderClassifier else (3,)
    encoder = "strided" if X.ndim == 4 else "mlp"
    if cls is DisCoderClusterer:
        params = {"cluster_prior": "uniform", **params}
    model = cls(*sizes, **{**QUICK, "max_epochs": 0, "encoder": encoder, **params})
    return model.fit(X, CLASSES).objective_.eval()


def loss_of(objective, batch, phase=0):
    """Rewinds the random numbers, so that the equation gets the same augmentations and noise."""
    with torch.random.fork_rng(devices=[]):
        return objective(batch, phase)["loss"]


def assert_sum_of(loss, terms, learner):
    weights = [weight for weight in learner.parameters() if weight.requires_grad]

    def gradient(value):
        parts = torch.autograd.grad(value, weights, retain_graph=True, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    torch.testing.assert_close(loss, sum(terms), atol=1e-5, rtol=1e-5)
    gradients = [gradient(term) for term in terms]
    # Against the weakest term, which a strong one would otherwise hide.
    assert (gradient(loss) - sum(gradients)).norm() < 0.05 * min(g.norm() for g in gradients)


def probabilities(objective, rescaled):
    return objective.encoder.head(objective.encoder.code(rescaled)).softmax(1)


def pseudo_labels(p, totals_from=None):
    """q under a uniform prior, at the temperature 0.5."""
    q = (p / (p if totals_from is None else totals_from).sum(0)).detach()
    return F.normalize(q**2, p=1)


def one_hot(weights):
    return torch.eye(3)[weights.argmax(1)]


def discoder(p, targets):
    return -(targets * (p / p.sum(0)).log()).sum() / len(p)


def entropy(p):
    return -(p * p.log()).sum() / len(p)


def cross_entropy(p, classes):
    return -p[range(len(p)), classes].log().mean()


def test_aet_adds_info_nce_to_the_decoding_loss_of_two_views():
    X = torch.rand(12, 3, 16, 16)
    aet = quick_aet(max_epochs=0, contrastive_weight=0.7).fit(X).objective_.eval()
    loss, images = loss_of(aet, Batch(X)), aet.encoder.rescale(X)
    original = aet.augmentation(images)
    pairs = aet.transformation(original), aet.transformation(aet.augmentation(images))
    codes = [aet.encoder.code(view) for view in (original, pairs[0][0], pairs[1][0])]
    decoding = [
        aet.transformation.loss(aet.decoder(torch.cat([codes[0], code], 1)), drawn).mean() / 2
        for code, (_, drawn) in zip(codes[1:], pairs, strict=True)
    ]
    contrastive = info_nce_loss([aet.projector(code) for code in codes])
    assert_sum_of(loss, [*decoding, 0.7 * contrastive], aet)


def test_colour_images_train_both_views_and_add_info_nce():
    X = torch.rand(12, 3, 16, 16)
    objective = objective_of(DisCoderClusterer, X)
    loss, encoder = loss_of(objective, Batch(X)), objective.encoder
    views = [objective.views.augmentation(encoder.rescale(X)) for _ in range(2)]
    first, second = (probabilities(objective, view) for view in views)
    forward = discoder(first, pseudo_labels(second))
    reverse = discoder(second, pseudo_labels(first, totals_from=second))
    contrastive = info_nce_loss([objective.projector(encoder.code(view)) for view in views])
    assert_sum_of(loss, [forward / 2, reverse / 2, contrastive], objective)


def test_pseudo_labels_come_from_neighbours_and_lean_towards_initial_labels():
    X, neighbors = torch.randn(2, 12, 5)
    objective = objective_of(DisCoderClusterer, X)
    initial_labels = torch.where(torch.arange(12) < 8, CLASSES, -1)
    loss = loss_of(objective, Batch(X, neighbors=neighbors, initial_labels=initial_labels))
    p = probabilities(objective, objective.views.augmentation(objective.encoder.rescale(X)))
    targets = pseudo_labels(objective.encoder(neighbors).softmax(1))
    targets[:8] *= 0.9
    leaning = 0.1 * torch.eye(3)[CLASSES] * (initial_labels >= 0)[:, None]
    assert_sum_of(loss, [discoder(p, targets), discoder(p, leaning)], objective)


@pytest.mark.parametrize("cls", [DisCoderClusterer, DisCoderClassifier])
@pytest.mark.parametrize(("asked", "weight"), [("auto", 1), (10, 10)])
def test_negative_samples_are_pushed_towards_high_entropy(cls, asked, weight):
    X = torch.randn(12, 5)
    objective = objective_of(cls, X, regularizer="negative_sampling", regularizer_weight=asked)
    loss, rows = loss_of(objective, Batch(X)), objective.encoder.rescale(X)
    view = objective.views.augmentation(rows)
    negatives = probabilities(objective, objective.negative_samples(view))
    main = discoder(probabilities(objective, view), pseudo_labels(probabilities(objective, rows)))
    penalty = -entropy(negatives) if cls is DisCoderClusterer else -negatives.log().mean()
    assert_sum_of(loss, [main, weight * penalty], objective)


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_labelled_rows_add_their_cross_entropy_under_augmentation(smoothing):
    X, labeled = torch.randn(2, 12, 5)
    objective = objective_of(DisCoderClassifier, X)
    objective.label_smoothing = smoothing
    loss, rescale = loss_of(objective, Batch(X, CLASSES, labeled)), objective.encoder.rescale
    p_labeled, p = (
        probabilities(objective, objective.views.augmentation(rescale(rows)))
        for rows in (labeled, X)
    )
    main = discoder(p, pseudo_labels(probabilities(objective, rescale(X))))
    supervised = cross_entropy(p_labeled, CLASSES).lerp(-p_labeled.log().mean(), smoothing)
    assert_sum_of(loss, [main, supervised], objective)


@pytest.mark.parametrize("selection", ["two_views", "same_view"])
@pytest.mark.parametrize("cls", [DisCoderClusterer, DisCoderClassifier])
def test_both_phases_with_a_generator(cls, selection):
    X, paper, clustering = torch.randn(12, 5), selection == "same_view", cls is DisCoderClusterer
    objective = objective_of(cls, X, regularizer="generator", selection=selection, view=None)
    encoder, generator = objective.encoder, objective.generator

    loss, rows = loss_of(objective, Batch(X)), encoder.rescale(X)
    p = probabilities(objective, rows)
    labels = one_hot(pseudo_labels(p))
    on_samples = probabilities(objective, generator(labels).detach())
    penalty = -entropy(on_samples) if clustering else -on_samples.log().mean()
    main = discoder(p, labels if paper else pseudo_labels(p))
    assert_sum_of(loss, [main, penalty if paper else 0.01 * penalty], objective)

    loss, samples = loss_of(objective, Batch(X), phase=1), generator(labels)
    if clustering:
        terms = [discoder(probabilities(objective, samples), labels)]
    else:
        terms = [
            feature_matching(encoder.code(rows), encoder.code(samples), None if paper else labels)
        ]
    if not paper:
        terms.append((30 if clustering else 100) * chamfer_distance(rows, samples, labels))
    assert_sum_of(loss, terms, generator)


@pytest.mark.parametrize("colour", [False, True])
def test_sphere_codes_are_selected_on_the_other_view(colour):
    X = torch.rand(12, 3, 16, 16) if colour else torch.randn(12, 5)
    objective = objective_of(DisCoderFeaturizer, X)
    loss, encoder, variance = loss_of(objective, Batch(X)), objective.encoder, objective.variance
    augment, rows = objective.views.augmentation, encoder.rescale(X)
    views = augment(rows), augment(rows) if colour else rows
    first, second = (encoder.head(encoder.code(view)) for view in views)

    def towards(source, trained):
        codes = select_codes(source, second, torch.zeros(12), variance).detach()
        return gaussian_discoder_loss(trained, codes, variance)

    forward, reverse = towards(second, first), towards(first, second)
    assert_sum_of(loss, [forward / 2, reverse / 2] if colour else [forward], objective)


def test_distillation_is_the_cross_entropy_under_augmentation():
    X = torch.randn(12, 5)
    objective = objective_of(DisCoderClusterer, X)
    distillation = Distillation(objective.encoder, objective.views.augmentation)
    loss = loss_of(distillation, Batch(X, CLASSES))
    p = probabilities(objective, distillation.augmentation(objective.encoder.rescale(X)))
    assert_sum_of(loss, [cross_entropy(p, CLASSES)], distillation)


def test_both_phases_of_the_local_gan():
    X, generator, critic = torch.rand(6, 1, 16, 16), LocalGenerator(1, 4), small_discriminator(1)
    gan = LocalGAN(torch.nn.Identity(), generator, critic)

    loss, generated = loss_of(gan, Batch(X)), generator(X, torch.randn(6, 4)).detach()
    on_real = critic(ImageView(crop=0.1, color=0)(X)).sigmoid()
    on_generated = critic(generated).sigmoid()
    assert_sum_of(loss, [-on_real.log().mean(), -(1 - on_generated).log().mean()], gan)

    loss, generated = loss_of(gan, Batch(X), phase=1), generator(X, torch.randn(6, 4))
    overlaps = [(t @ t.T - torch.eye(4)).square().sum() for t in generator.tangents(X)]
    assert_sum_of(loss, [-critic(generated).sigmoid().log().mean(), sum(overlaps) / 6], generator)
