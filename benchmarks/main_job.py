"""AETFeaturizer at its defaults on digits. The larger sets are in ``peers``."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import FunctionTransformer

from aetlearn import AETFeaturizer

from . import data
from .report import feature_scores, flat_pixels, main, seeded


def compare_features(table, options, split, largest=255):
    featurizers = {
        "raw pixels": FunctionTransformer(flat_pixels, kw_args={"white": largest}),
        "untrained network": AETFeaturizer(max_epochs=0),
        "untrained network, block 2": AETFeaturizer(max_epochs=0, layer="block2"),
        "AETFeaturizer": AETFeaturizer(),
    }
    for name, featurizer in featurizers.items():
        for seed in range(options.seeds):
            table.add(name, feature_scores(seeded(featurizer, seed), split, logistic=True))


def digits_features(table, options):
    X, X_test, y, y_test = train_test_split(
        *load_digits(return_X_y=True), test_size=0.5, random_state=0
    )
    compare_features(table, options, data.Split(X, y, X_test, y_test), largest=16)


def mnist_features(table, options):
    compare_features(table, options, data.images("mnist").first(10_000))


if __name__ == "__main__":
    main("main_job", [digits_features, mnist_features])
