import matplotlib
import numpy as np
import pytest
from helpers import QUICK, quick_aet, untrained
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn.plotting import (
    DendrogramDisplay,
    FeatureMapDisplay,
    KNNErrorDisplay,
    NeighborsDisplay,
    SamplesDisplay,
    TopWordsDisplay,
    TrainingCurveDisplay,
    TransformationDisplay,
    TypicalImagesDisplay,
)

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_training_curve_shows_the_history_on_the_given_axes(digits):
    model, ax = quick_aet().fit(digits[0][:100]), pyplot.subplots()[1]
    display = TrainingCurveDisplay.from_estimator(model, ax=ax)
    assert display.ax_ is ax and display.figure_ is ax.figure
    assert_allclose(ax.lines[0].get_ydata(), [epoch["train_loss"] for epoch in model.history_])


@pytest.mark.parametrize("model", [quick_aet(), DisCoderClusterer(10, **QUICK)], ids=["aet", "dc"])
@pytest.mark.usefixtures("small_fits")
def test_probing_changes_neither_the_estimator_nor_the_training(digits, model):
    X, y = digits[0][:200], digits[1][:200]
    with pytest.raises(NotFittedError):
        TrainingCurveDisplay.from_estimator(model)
    display = TrainingCurveDisplay.from_estimator(model, X, y)
    assert not hasattr(model, "n_iter_") and model.callbacks is None
    assert len(display.accuracy) == 2 and display.accuracy.min() > 0.3
    assert_array_equal(display.loss, TrainingCurveDisplay.from_estimator(model.fit(X)).loss)
    with pytest.raises(ValueError, match="200 rows but y has 5"):
        TrainingCurveDisplay.from_estimator(model, X, y[:5])


def test_knn_error(digits):
    X, y = digits[0].reshape(-1, 64), digits[1]
    split = X[:100], y[:100], X[100:300], y[100:300]
    display = KNNErrorDisplay.from_estimator(FunctionTransformer(), *split, n_neighbors=[1, 7])
    expected = 1 - KNeighborsClassifier(7).fit(*split[:2]).score(*split[2:])
    assert_allclose(display.ax_.lines[0].get_xydata()[1], [7, expected])


def test_feature_map_colours_by_label(digits):
    X, y = digits[0][:30], np.array(["a", "b", -1] * 10, dtype=object)
    model = untrained().fit(X)
    display = FeatureMapDisplay.from_estimator(model, X, y, reducer=PCA(2, svd_solver="full"))
    expected = PCA(2, svd_solver="full").fit_transform(model.transform(X))[y == "b"]
    drawn = {points.get_label(): points.get_offsets() for points in display.ax_.collections}
    assert_allclose(drawn["b"], expected)
    assert FeatureMapDisplay.from_estimator(model, X).points.shape == (30, 2)


def test_decoded_images_resemble_the_transformed_ones(digits):
    X, gaps = digits[0][:300], []
    for epochs in (0, 8):
        model = quick_aet(transformation="color", max_epochs=epochs, view=None).fit(X)
        _, transformed, decoded = TransformationDisplay.from_estimator(model, X, n_images=32).images
        gaps.append(np.abs(decoded - transformed).mean())
    assert gaps[1] < 0.7 * gaps[0]


def test_typical_images_through_a_pipeline_on_paths(photos, tmp_path):
    paths = [tmp_path / f"{row}.png" for row in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        Image.fromarray(photo).save(path)
    model = make_pipeline(untrained(), DisCoderClusterer(2, max_epochs=5, random_state=0))
    display = TypicalImagesDisplay.from_estimator(model.fit(paths), paths, n_images=3)
    expected = model[1].typical_rows(model[0].transform(paths), 3)
    for shown, rows in zip(display.images, expected, strict=True):
        assert_array_equal(shown, photos[rows])


def test_a_sheet_keeps_the_pixels_and_leaves_short_rows_clear(photos):
    display = TypicalImagesDisplay([photos[:2], photos[:0], photos[2:3]], "abc").plot()
    sheet = display.ax_.images[0].get_array()
    low, span = photos[:3].min(), np.ptp(photos[:3])
    assert_allclose(sheet[:20, 25:49, :3], (photos[1] - low) / span, atol=1e-6)
    assert not sheet[21:42, :, 3].any() and not sheet[42:, 25:, 3].any()


def test_neighbours_follow_their_query(digits):
    X = np.concatenate([digits[0][:40], digits[0][7:8] + 0.01]).reshape(-1, 64)
    display = NeighborsDisplay.from_estimator(untrained().fit(X), X, rows=[7], n_neighbors=3)
    assert display.images[0].shape == (4, 8, 8, 1)
    assert_allclose(display.images[0][:2].reshape(2, 64), X[[7, 40]], atol=1e-5)


def test_samples_have_a_row_for_each_class(digits):
    X, y = digits[0][:40], np.array(["even", "odd"], dtype=object)[digits[1][:40] % 2]
    model = DisCoderClassifier(regularizer="generator", **QUICK).fit(X, y)
    display = SamplesDisplay.from_estimator(model, n_images=3)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["even", "odd"]
    assert np.shape(display.images) == (2, 3, 16, 16, 1)


def test_top_words_take_their_names_from_the_pipeline():
    texts = ["cat dog pet fur", "sun moon sky star"] * 10
    model = make_pipeline(TfidfVectorizer(), DisCoderClusterer(2, random_state=0)).fit(texts)
    shown = TopWordsDisplay.from_estimator(model, n_words=4).ax_.texts[model[1].labels_[0]]
    assert sorted(shown.get_text().split(", ")) == ["cat", "dog", "fur", "pet"]
    with pytest.raises(ValueError, match="feature_names"):
        TopWordsDisplay.from_estimator(model[1])


def test_the_wrong_estimator_is_named(digits):
    X = digits[0][:20].reshape(-1, 64)
    on_vectors = DisCoderClusterer(2, max_epochs=0).fit(X)
    with pytest.raises(ValueError, match="image_shape"):
        TypicalImagesDisplay.from_estimator(on_vectors, X)
    with pytest.raises(ValueError, match="generator"):
        SamplesDisplay.from_estimator(on_vectors)
    with pytest.raises(TypeError, match="AETFeaturizer; got DisCoderClusterer"):
        TransformationDisplay.from_estimator(on_vectors, X)


def test_displays_show_the_names_of_clusters(digits):
    texts, images = ["cat dog pet fur", "sun moon sky star"] * 10, digits[0][:40]
    words = TfidfVectorizer().fit(texts)
    topics = DisCoderClusterer(2, random_state=0).fit(words.transform(texts)).rename({1: "$5 $^"})
    shapes = DisCoderClusterer(2, regularizer="generator", **QUICK).fit(images).rename({1: "$5 $^"})
    for display in [
        DendrogramDisplay.from_estimator(topics),
        TopWordsDisplay.from_estimator(make_pipeline(words, topics)),
        TypicalImagesDisplay.from_estimator(shapes, images),
        SamplesDisplay.from_estimator(make_pipeline(shapes)),
    ]:
        display.figure_.canvas.draw()
        assert {tick.get_text() for tick in display.ax_.get_yticklabels()} == {"0", "1 $5 $^"}
