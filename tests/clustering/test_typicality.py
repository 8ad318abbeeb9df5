"""What ``score_samples`` ranks as odd."""

import numpy as np
from sklearn.preprocessing import normalize

from aetlearn import DisCoderClusterer


def embeddings(seed, n_rows):
    """Topics within a subspace of their own, as sentences on one subject are."""
    rng = np.random.default_rng(seed)
    topics = rng.normal(size=(6, 30))[np.arange(n_rows) % 6] + rng.normal(size=(n_rows, 30))
    return normalize(topics @ rng.normal(size=(30, 300)) + 3 * rng.normal(size=(n_rows, 300)))


def test_embeddings_of_another_subject_are_odd():
    own, foreign = embeddings(0, 900), embeddings(1, 200)
    model = DisCoderClusterer(6, random_state=0).fit(own[:600])
    assert model.score_samples(foreign).max() < np.quantile(model.score_samples(own[600:]), 0.05)


def test_the_inside_of_a_ring_is_odd():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    model = DisCoderClusterer(1).fit(X)
    assert model.score_samples([[0.0, 0.0]]) < model.score_samples(X).min()


def test_blank_frames_are_the_oddest_pictures(digits):
    images = digits[0][:200]
    faint = np.random.default_rng(0).uniform(0, 0.1, images[:3].shape)
    X = np.concatenate([images, 0 * images[:6], faint])
    scores = DisCoderClusterer(5, max_epochs=3, random_state=0).fit(X).score_samples(X)
    assert scores[200:].max() < scores[:200].min()
