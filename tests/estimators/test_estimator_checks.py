from unittest import SkipTest

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from aetlearn import (
    AETFeaturizer,
    AutoEncoderFeaturizer,
    DisCoderClassifier,
    DisCoderClusterer,
    DisCoderFeaturizer,
    ProbeClassifier,
    RotNetFeaturizer,
)

ROWS_AS_IMAGES = {"image_shape": (1, -1), "max_epochs": 1, "batch_size": 128}
# The baselines share the default encoder's code with AET, and this one is quicker.
BASELINE = {**ROWS_AS_IMAGES, "encoder": "strided"}
ESTIMATORS = [
    AETFeaturizer(**ROWS_AS_IMAGES),
    RotNetFeaturizer(**BASELINE),
    AutoEncoderFeaturizer(**BASELINE),
    # The sparse checks expect four columns from predict_proba.
    DisCoderClusterer(4, max_epochs=20),
    DisCoderClassifier(max_epochs=20),
    DisCoderFeaturizer(max_epochs=2),
    ProbeClassifier(AETFeaturizer(**{**BASELINE, "max_epochs": 0}), max_epochs=5),
    DisCoderClusterer("auto", max_epochs=10),
    DisCoderClassifier(encoder=AETFeaturizer(**{**BASELINE, "max_epochs": 0}), max_epochs=3),
]
SPARSE_CHECKS = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]


def expected_failures(estimator):
    if isinstance(estimator, DisCoderClassifier):
        return {"check_classifiers_classes": "-1 marks an unlabelled row and is no class"}
    if getattr(estimator, "n_clusters", None) == "auto":
        return dict.fromkeys(SPARSE_CHECKS, "they expect four columns from predict_proba")
    return {}


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
@pytest.mark.usefixtures("small_fits")
def test_scikit_learn_check(estimator, check):
    if "subset_invariance" in repr(check) and getattr(estimator, "encoder", None) == "strided":
        # With AVX-512 the quicker encoder's wide dense layer rounds by the size of the batch, by
        # more than the 1e-7 that this check allows features near zero.
        estimator = clone(estimator).set_params(encoder="auto")
    try:
        check(estimator)
    except SkipTest as reason:
        pytest.fail(f"The check was skipped: {reason}")


@pytest.mark.parametrize("estimator", [ESTIMATORS[i] for i in (1, 3, 5, 7)], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_check_that_is_not_in_the_standard_set(estimator, check):
    check(type(estimator).__name__, estimator)


def test_names_of_pixel_columns_are_checked():
    """The DisCoder estimators find columns by name, in an order that this check wants refused."""
    estimator_checks.check_dataframe_column_names_consistency("RotNetFeaturizer", ESTIMATORS[1])


@pytest.mark.parametrize("name", SPARSE_CHECKS)
def test_sparse_check_when_the_found_number_is_the_one_it_expects(name):
    model = DisCoderClusterer("auto", n_clusters_range=(4, 4), max_epochs=2)
    getattr(estimator_checks, name)("DisCoderClusterer", model)
