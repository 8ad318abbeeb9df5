import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from sklearn.neighbors import KNeighborsClassifier

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn._fitting import embedding as embedding_stage
from aetlearn._fitting.neighbors import nearest_rows
from aetlearn._modalities.registry import modality_of
from aetlearn._networks.features import StableProjection, view_moments
from aetlearn._networks.hog import hog_features
from aetlearn._validation import validate_input


def neighbours_of(X, count):
    model = DisCoderClusterer(2, max_epochs=0, random_state=0).fit(X)
    source, cpu = validate_input(model, X), torch.device("cpu")
    modality = modality_of(model.input_spec_)
    features = modality.descriptor(modality.descriptor_name, model.encoder_.rescale, source, 2, cpu)
    return nearest_rows(features, source, count, cpu)


def test_an_edge_votes_for_its_own_direction_and_place():
    images = torch.zeros(2, 1, 28, 28)
    images[0, :, :, 6:] = images[1, :, 22:] = 1
    right, down = hog_features(images).view(2, 8, 7, 7)
    assert right.sum((1, 2)).argmax() == 0 and right[0].sum(0).argmax() == 1
    assert down.sum((1, 2)).argmax() == 2 and down[2].sum(1).argmax() == 5


def test_images_are_near_by_hog_features_whatever_their_brightness(digits):
    X, y = digits[0][:600], digits[1][:600]
    lit = X + np.random.RandomState(0).uniform(0, 40, (600, 1, 1))
    rows = neighbours_of(lit, 3)
    assert rows.shape == (600, 3) and not (rows == np.arange(600)[:, None]).any()
    assert np.mean(y[rows] == y[:, None]) > 0.9


def test_surfaces_without_a_shape_are_near_by_their_grain():
    y = np.arange(150) % 3
    noise = np.random.RandomState(0).randn(150, 24, 24)
    X = np.stack(
        [gaussian_filter(each, (0.6, 0.8, 1.1)[c]) for each, c in zip(noise, y, strict=True)]
    )
    rows = neighbours_of(X / X.std((1, 2), keepdims=True), 3)
    assert np.mean(y[rows] == y[:, None]) > 0.55  # HOG alone gives 0.4, and chance a third


def test_vectors_are_near_by_distance():
    X = np.array([[0, 0], [0, 1], [10, 10], [10, 11]])
    assert neighbours_of(X, 1).ravel().tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize("copies", [1, 2])
def test_the_embedding_ignores_what_differs_between_neighbours(copies):
    """Tight chains run along one direction, which no view changes, past chains of other classes."""
    rng, y = np.random.RandomState(0), np.arange(200) % 4
    along = rng.uniform(-8, 8, (200, 1))
    points = np.hstack([along, 2 * np.eye(4)[y], 0.02 * rng.randn(200, 3)]).repeat(copies, 0)
    images = torch.tensor(10 + 0.1 * points, dtype=torch.float32).square()
    views = (images.sqrt() + 0.001 * torch.tensor(rng.randn(*points.shape))).square().float()
    scores = []
    for n_searched in (0, len(images)):
        embedding = StableProjection(8, 8)
        embedding.fit(view_moments([(images, views)], n_searched))
        features = embedding(images)[::copies].numpy()
        scores.append(KNeighborsClassifier(1).fit(features[:4], y[:4]).score(features, y))
    assert scores[1] > scores[0] + 0.1


def test_a_featurizers_embedding_gains_by_neighbours(digits, monkeypatch):
    X, y = digits[0][:600], digits[1][:600]

    def accuracy_from_30_labels():
        features = AETFeaturizer(max_epochs=0, random_state=0).fit_transform(X)
        draws = np.arange(600).reshape(-1, 30)
        nearest = KNeighborsClassifier(1)
        return np.mean([nearest.fit(features[rows], y[rows]).score(features, y) for rows in draws])

    with_neighbours = accuracy_from_30_labels()
    monkeypatch.setattr(embedding_stage, "view_moments", lambda pairs, _: view_moments(pairs))
    assert with_neighbours > accuracy_from_30_labels() + 0.03
