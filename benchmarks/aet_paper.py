"""The AET paper: its families, its baselines and its probes, with the default encoder."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from aetlearn import AETFeaturizer, AutoEncoderFeaturizer, ProbeClassifier, RotNetFeaturizer

from . import data
from .report import feature_scores, main, seeded

FAMILIES = ("projective", "affine", "color", "gan", "elastic")


def compare_families(table, options, split):
    """Equal compute: each method gets the same seconds, and no other limit."""
    budget = {"max_time": options.seconds, "max_epochs": 10_000}
    featurizers = {
        "untrained network": AETFeaturizer(max_epochs=0),
        "untrained network, block 2": AETFeaturizer(max_epochs=0, layer="block2"),
        **{f"AET, {f}": AETFeaturizer(f, contrastive_weight=0, **budget) for f in FAMILIES},
        "AET, projective with contrast (the default)": AETFeaturizer(**budget),
        "RotNet": RotNetFeaturizer(**budget),
        "auto-encoder": AutoEncoderFeaturizer(**budget),
    }
    for name, featurizer in featurizers.items():
        for seed in range(options.seeds):
            model = seeded(featurizer, seed)
            figures = feature_scores(model, split)
            figures["held-out score"] = model.score(split.X_test[:1024])
            if model.history_:
                last = model.history_[-1]
                figures["last loss"] = last.get("aet_loss", last["train_loss"])
                if "guess_loss" in last:
                    figures["loss of guessing"] = last["guess_loss"]
            table.add(name, figures)


def mnist_families(table, options):
    compare_families(table, options, data.images("mnist").first(5000, 5000))


def cifar10_families(table, options):
    compare_families(table, options, data.images("cifar10").first(5000, 5000))


def no_up(table, options):
    split, rng = data.images("cifar10").first(10_000, 5000), np.random.RandomState(0)

    def turned(X):
        return np.stack([np.rot90(image, rng.randint(4)) for image in X])

    split = split._replace(X=turned(split.X), X_test=turned(split.X_test))
    featurizers = {
        "untrained network": AETFeaturizer(max_epochs=0),
        "untrained network, block 2": AETFeaturizer(max_epochs=0, layer="block2"),
        "contrastive_weight=0, 4 epochs": AETFeaturizer(contrastive_weight=0, max_epochs=4),
        "contrastive_weight=0.2, 4 epochs": AETFeaturizer(max_epochs=4),
    }
    for name, featurizer in featurizers.items():
        for seed in range(options.seeds):
            table.add(name, {"5-NN": feature_scores(seeded(featurizer, seed), split)["5-NN"]})


def probe_heads(table, options):
    split = data.images("mnist").first(2000, 5000)
    for seed in range(options.seeds):
        for name, epochs in (("untrained network", 0), ("AET, 5 epochs", 5)):
            aet = AETFeaturizer(layer="block2", max_epochs=epochs, random_state=seed).fit(split.X)
            scores = {}
            for head in ("1fc", "2fc", "3fc", "conv"):
                probe = ProbeClassifier(FrozenEstimator(aet), head, max_epochs=4, random_state=seed)
                scores[head] = probe.fit(split.X, split.y).score(split.X_test, split.y_test)
            table.add(name, scores)


def add_arguments(parser):
    parser.add_argument("--seconds", type=float, default=15, help="for each fit of a family")


if __name__ == "__main__":
    main("aet_paper", [mnist_families, cifar10_families, no_up, probe_heads], add_arguments)
