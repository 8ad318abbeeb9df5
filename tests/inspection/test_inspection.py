import base64
import html
import io
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import QUICK, untrained
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from scipy.cluster.hierarchy import dendrogram, linkage
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters
from aetlearn.plotting import DendrogramDisplay

matplotlib.use("agg")

# Two near groups and a far one.
POINTS, GROUPS = make_blobs([90, 90, 90], centers=[[0, 0], [20, 20], [80, -20]], random_state=0)
N = len(POINTS)


@pytest.fixture(scope="module")
def clusterer():
    model = DisCoderClusterer(3, random_state=0).fit(POINTS)
    assert len(set(zip(GROUPS, model.labels_, strict=True))) == len(set(model.labels_)) == 3
    return model


def embedded(clusterer, points=POINTS):
    """A pipeline whose first step turns any input into these points, as an embedder would."""
    return make_pipeline(FunctionTransformer(lambda _: points), clusterer)


def by_group(clusterer, report, column="marks"):
    return [report.table[column][clusterer.labels_[group == GROUPS][0]] for group in range(3)]


def sentences(topics, fillers, space=" "):
    """Each row has one of its group's phrases among words that all groups share."""
    rng = np.random.RandomState(0)
    parts = ([rng.choice(topics[group]), *rng.choice(fillers, 4)] for group in GROUPS)
    return [space.join(rng.permutation(own)) for own in parts]


def thumbnails(report):
    found = re.findall(r'<img src="data:image/webp;base64,(.*?)" alt="(.*?)"', report.to_html())
    return {
        html.unescape(name): np.asarray(
            Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"), dtype=float
        )
        for data, name in found
    }


TOPICS = [
    ["exchange rate", "foreign currency"],
    ["proof of address", "passport"],
    ["top up", "declined"],
]
TEXTS = sentences(TOPICS, ["the", "my", "is", "why", "bank", "account", "and", "money"])


def test_table_agrees_with_the_clusterer(clusterer):
    report = describe_clusters(clusterer, POINTS[:200])
    labels, p = clusterer.predict(POINTS[:200]), clusterer.predict_proba(POINTS[:200])
    scores = clusterer.score_samples(POINTS[:200])
    assert_array_equal(report.table["size"], np.bincount(labels))
    assert_allclose(report.table["share"], np.bincount(labels) / 200)
    for cluster, row in report.table.iterrows():
        own = labels == cluster
        assert row["confidence"] == pytest.approx(p[own, cluster].mean())
        assert row["tightness"] == pytest.approx((scores[own, None] > scores).mean(), abs=0.02)
        typical, borderline = row["typical_rows"], row["borderline_rows"]
        assert set(labels[typical + borderline]) == {cluster}
        assert not set(typical) & set(borderline)
        assert scores[typical].min() >= np.median(scores[own])
        assert p[borderline, cluster].max() <= np.median(p[own, cluster])
    assert by_group(clusterer, report, "nearest")[0] == clusterer.labels_[GROUPS == 1][0]


def test_a_far_row_comes_first_among_the_least_typical(clusterer):
    X = POINTS.copy()
    X[17] = [4, 300]
    section = describe_clusters(clusterer, X).to_html().split('id="least-typical"')[1]
    assert re.search(r"row (\d+)", section)[1] == "17"
    assert re.search(r"<dd><bdi>(.*?)<", section)[1] == "300"


def test_empty_clusters_keep_their_row(clusterer):
    report = describe_clusters(clusterer, POINTS[GROUPS > 0])
    empty = clusterer.labels_[GROUPS == 0][0]
    row = report.table.loc[empty]
    assert row["size"] == 0 and row["marks"] == row["typical_rows"] == []
    assert row[["confidence", "tightness", "nearest"]].isna().all()
    assert empty not in report.table["nearest"].dropna().tolist()
    page = report.to_html()
    assert f"fell into cluster {empty}" in page and f'href="#cluster-{empty}"' not in page


@pytest.mark.parametrize("rows", [[0], [0, 1, 2], [5] * 40], ids=["one", "three", "all alike"])
def test_very_few_distinct_rows(clusterer, rows):
    for X in POINTS[rows], [TEXTS[row] for row in rows], [""] * len(rows):
        report = describe_clusters(embedded(clusterer, POINTS[rows]), X)
        assert report.table["size"].sum() == len(rows)
        assert not re.search(r"\bM?nan\b", report.to_html())


def test_one_cluster_is_marked_by_its_frequent_words():
    single = DisCoderClusterer(1, max_epochs=1, random_state=0).fit(POINTS)
    report = describe_clusters(embedded(single), TEXTS)
    assert report.table["size"].tolist() == [N] and report.table["nearest"].isna().all()
    assert set(report.table["marks"][0][:3]) == {"bank", "account", "money"}
    assert 'id="tree"' not in report.to_html()
    ticks = DendrogramDisplay.from_estimator(single).ax_.get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["0"]
    pyplot.close("all")


def test_a_merged_model_describes_itself(clusterer):
    merged = clusterer.merge(2)
    table = describe_clusters(merged, POINTS).table
    assert_array_equal(table["size"], np.bincount(merged.predict(POINTS)))
    assert table["nearest"].tolist() == [1, 0]


CONTAINERS = {
    "list": list,
    "iterator": iter,
    "array": np.array,
    "bytes": lambda texts: [text.encode() for text in texts],
    "tokens": lambda texts: [text.split() for text in texts],
    "series": lambda texts: pd.Series(texts, index=np.arange(N)[::-1], dtype="string"),
    "frame": lambda texts: pd.DataFrame({"text": texts}, index=np.arange(N)[::-1]),
    "missing": lambda texts: pd.Series([None, np.nan, pd.NA, *texts[3:]], dtype=object),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_embedded_text_is_marked_by_whole_phrases_and_nothing_else(clusterer, container):
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), container(TEXTS)))
    assert list(map(set, marks)) == list(map(set, TOPICS))


LANGUAGES = {
    "German": ([["überweisung"], ["passwort"], ["lieferung"]], "die ist noch mein und", " "),
    "Arabic": ([["كلمة المرور"], ["بطاقة"], ["تحويل"]], "في من على هذا اليوم", " "),
    "Hindi": ([["भुगतान"], ["डिलीवरी"], ["पासवर्ड"]], "मेरा भी है में आज", " "),
    "Finnish": ([["salasana"], ["lasku"], ["toimitus"]], "ja on ei että minun", " "),
    "Chinese": ([["信用卡", "退款"], ["密码"], ["快递员"]], "我的 今天 没有 问题 为何 了", ""),
    "Japanese": ([["パスワード"], ["請求書"], ["配送状況"]], "の が です ません 今日 を", ""),
    "Thai": ([["รหัสผ่าน"], ["บัตรเครดิต"], ["พัสดุ"]], "ฉัน ไม่ ได้ ของ วันนี้ ครับ", ""),
}


@pytest.mark.parametrize("topics, fillers, space", LANGUAGES.values(), ids=LANGUAGES)
def test_marks_are_the_words_of_any_script(clusterer, topics, fillers, space):
    texts = sentences(topics, fillers.split(), space)
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), texts))
    assert list(map(set, marks)) == list(map(set, topics))


def test_stop_words_count_only_in_their_own_language(clusterer):
    starts = ["die Karte ist schon da und", "the war", "my car's"]
    texts = [starts[group] for group in GROUPS]
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), texts))
    assert marks == [["karte"], ["war"], ["car"]]


def test_forms_of_one_word_and_addresses_are_not_marks(clusterer):
    topics = [
        ["refund", "Refunds", "refunded"],
        ["top up", "top up", "top-up", "topup"],
        ["fee 2024", "fees https://example.org/prices", "fees help@example.org"],
    ]
    texts = sentences(topics, ["the", "bank", "a", "is", "my"])
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), texts))
    assert [[mark[:3] for mark in own] for own in marks] == [["ref"], ["top"], ["fee"]]


def test_phrases_replace_the_word_that_they_share(clusterer):
    topics = [["apple pay", "google pay"], *TOPICS[1:]]
    texts = sentences(topics, ["the", "bank", "a", "is", "my"])
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), texts))
    assert sorted(marks[0]) == topics[0]


NEGATED = {
    "no reply": ["no reply", "quick reply", "a reply"],
    "no reply to emails": ["no reply to emails", "card", "refund"],
    "not yet received": ["not yet received", "card", "refund"],
    "didn't arrive": ["didn't arrive", "card", "refund"],
    "funktioniert nicht": ["funktioniert nicht", "funktioniert gut", "lieferung"],
    "не работает": ["не работает", "карта", "перевод"],
    "没有回复": ["没有回复", "密码", "快递员"],
    "返信がない": ["返信がない", "請求書", "配送状況"],
}


@pytest.mark.parametrize("expected", NEGATED)
def test_a_keyword_keeps_its_negation(clusterer, expected):
    texts = sentences([[topic] for topic in NEGATED[expected]], ["bank,", "today,", "sir,", "app,"])
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), texts))
    assert marks[0] == [expected]


def test_a_long_text_is_quoted_where_its_phrase_is(clusterer):
    texts = ["Dear team, " * 500 + text + " regards" * 500 for text in TEXTS]
    page = describe_clusters(embedded(clusterer), texts).to_html()
    examples = page.partition("<body")[2].partition('<script id="data"')[0]
    assert "<mark>passport</mark>" in examples and len(examples) < 100_000


@pytest.mark.usefixtures("small_map")
def test_vectorised_text_and_files_of_text(tmp_path):
    model = make_pipeline(TfidfVectorizer(), DisCoderClusterer(3, random_state=0)).fit(TEXTS)
    table = describe_clusters(model, TEXTS).table
    assert_array_equal(table["size"], np.bincount(model.predict(TEXTS), minlength=3))
    with pytest.raises(ValueError, match=r"270 rows, but the model has labelled 1.*X\['text'\]"):
        describe_clusters(model, pd.DataFrame({"text": TEXTS}))

    paths = [tmp_path / f"{row}.txt" for row in range(N)]
    for path, text in zip(paths, TEXTS, strict=True):
        path.write_text(text, encoding="utf-16")
    model[0].set_params(input="filename", encoding="utf-16")
    assert table["marks"].map(len).any()
    pd.testing.assert_frame_equal(describe_clusters(model, paths).table, table)


@pytest.mark.usefixtures("small_map")
def test_a_fit_on_raw_texts():
    texts = sentences([[", ".join(phrases)] for phrases in TOPICS], ["bank", "account", "money"])
    model = DisCoderClusterer(3, random_state=0).fit(texts)
    assert list(map(set, by_group(model, describe_clusters(model, texts)))) == list(
        map(set, TOPICS)
    )


def test_nested_and_frozen_steps_transform_the_input_once(clusterer):
    calls = []
    embedder = FunctionTransformer(lambda X: calls.append(len(X)) or POINTS)
    model = make_pipeline(
        FrozenEstimator(make_pipeline(embedder, "passthrough")),
        make_pipeline(FrozenEstimator(clusterer)),
    )
    report = describe_clusters(model, TEXTS)
    assert "passport" in report.to_html() and calls == [N]


COLUMNS = {
    "number": (np.array([20_000, 30_000, 90_000])[GROUPS], "x higher (90,000 vs 25,000)"),
    "close numbers": (
        np.array([1.0003, 1.0003, 1.0001])[GROUPS] + 1e-9 * np.arange(N),
        "x lower (1.0001 vs 1.0003)",
    ),
    "mostly zero": (
        np.where((GROUPS == 2) & (np.cumsum(GROUPS == 2) <= 36), 5 + np.cumsum(GROUPS == 2) % 2, 0),
        "x higher (mean 2.2 vs 0)",
    ),
    "between": (np.array([1, 9, 5])[GROUPS], "x mid-range (5 to 5 vs 1 to 9)"),
    "category": (pd.Categorical(np.array(["a", "b", "pro"])[GROUPS]), "x = pro (100% vs 0%)"),
    "flag": (GROUPS == 2, "x = True (100% vs 0%)"),
    "missing": (
        pd.array([None if g == 2 else g for g in GROUPS], "Int64"),
        "x missing (100% vs 0%)",
    ),
    "date": (
        pd.to_datetime(np.array(["2020-01-01", "2020-01-03", "2024-05-06"])[GROUPS]),
        "x later (2024-05-06 vs 2020-01-02)",
    ),
    "duration": (
        pd.to_timedelta(np.array([1, 3, 9])[GROUPS], "D"),
        "x higher (9 days vs 2 days)",
    ),
}


@pytest.mark.parametrize("values, expected", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.usefixtures("small_map")
def test_a_column_is_marked_in_its_own_units_and_noise_is_not(clusterer, values, expected):
    rng = np.random.RandomState(0)
    X = pd.DataFrame({"noise": 1e9 * rng.rand(N), "x": values, "same": 1, "nothing": None})
    report = describe_clusters(embedded(clusterer), X.set_axis(rng.permutation(N)))
    assert by_group(clusterer, report)[2] == [expected]
    assert html.escape(expected.split(" vs ")[1][:-1]) in report.to_html()


def test_a_shuffled_frame_through_a_column_transformer_with_pandas_output():
    X = pd.DataFrame(
        {
            "secret": [f"group {group}" for group in GROUPS],
            "income": 1000 * POINTS[:, 0],
            "plan": np.array(["free", "team", "pro"])[GROUPS],
        },
        index=pd.Index(5000 + np.random.RandomState(0).permutation(N), name="customer"),
    )
    columns = make_column_transformer(
        (StandardScaler(), ["income"]), (OneHotEncoder(sparse_output=False), [2])
    )
    model = make_pipeline(columns, DisCoderClusterer(3, random_state=0))
    report = describe_clusters(model.set_output(transform="pandas").fit(X), X)
    rich = report.table.loc[model.predict(X[GROUPS == 2])[0]]
    assert "plan = pro (100% vs 0%)" in rich["marks"]
    assert any(f"higher ({X['income'][GROUPS == 2].median():,.0f} vs" in m for m in rich["marks"])
    assert set(X.iloc[rich["typical_rows"]]["plan"]) == {"pro"}
    page = report.to_html()
    assert f"customer {X.index[rich['typical_rows'][0]]}" in page and "secret" not in page


def nested(*parts):
    return make_column_transformer((make_pipeline(make_column_transformer(*parts)), [0, 1, 2]))


@pytest.mark.parametrize(
    ("columns", "change"),
    [
        (make_column_transformer(("drop", ["secret"]), remainder="passthrough"), "added"),
        (make_column_transformer(("drop", ["secret"]), remainder="passthrough"), "removed"),
        (make_column_transformer(("passthrough", [0, 1])), "reordered"),
        (nested(("passthrough", ["x", "y"])), "added"),
    ],
)
def test_what_the_model_does_not_read_stays_off_the_page(clusterer, columns, change):
    X = pd.DataFrame(POINTS, columns=["x", "y"]).assign(secret=GROUPS)
    given = {
        "added": X.assign(secret_too=GROUPS),
        "removed": X[["x", "y"]],
        "reordered": X[["secret", "y", "x"]],
    }
    report = describe_clusters(make_pipeline(columns.fit(X), clusterer), given[change])
    assert {mark.split(" (")[0] for mark in by_group(clusterer, report)[2]} == {
        "x higher",
        "y lower",
    }
    assert "secret" not in report.to_html()


@pytest.mark.parametrize(
    "X",
    [
        sp.csr_array(POINTS),
        POINTS.astype(">f8"),
        pd.Series(list(POINTS)),
        pd.Series(POINTS.tolist()),
    ],
    ids=["sparse", "big-endian", "a Series of arrays", "a Series of lists"],
)
def test_vectors_in_any_container_get_the_arrays_marks(clusterer, X):
    marks, expected = (describe_clusters(clusterer, each).table["marks"] for each in (X, POINTS))
    assert marks.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "values", [pd.Timestamp("2020-01-01") + pd.to_timedelta(GROUPS, "s"), 1.7e18 + 1e6 * GROUPS]
)
def test_values_that_differ_little_are_shown_to_differ(clusterer, values):
    report = describe_clusters(embedded(clusterer), pd.DataFrame({"time": values}))
    inside, outside = by_group(clusterer, report)[2][0].split(" (")[1][:-1].split(" vs ")
    assert inside != outside


def test_a_frame_with_free_text_gets_phrases_and_columns(clusterer):
    X = pd.DataFrame({"body": TEXTS, "urgent": GROUPS == 1})
    marks = by_group(clusterer, describe_clusters(embedded(clusterer), X))[1]
    assert set(marks) == {*TOPICS[1], "urgent = True (100% vs 0%)"}


def test_records_are_a_table(clusterer):
    X = [{"x": x, "y": y} for x, y in POINTS]
    model = make_pipeline(DictVectorizer(sparse=False).fit(X), clusterer)
    marks = by_group(clusterer, describe_clusters(model, X))[2]
    assert {mark.split(" (")[0] for mark in marks} == {"x higher", "y lower"}


def test_nested_lists_are_shown_as_text(clusterer):
    X = pd.Series([[[1, 2], [int(group)]] for group in GROUPS])
    assert "<bdi>[[1, 2], [2]]</bdi>" in describe_clusters(embedded(clusterer), X).to_html()


def test_other_objects_are_described_by_their_features(clusterer):
    report = describe_clusters(embedded(clusterer), [object() for _ in range(N)])
    marks = by_group(clusterer, report)[2]
    assert {mark.split(" (")[0] for mark in marks} == {"column 0 higher", "column 1 lower"}


@pytest.mark.usefixtures("small_map")
def test_a_sparse_matrix_is_marked_by_its_topics_columns(documents):
    X, topics = documents
    model = DisCoderClusterer(3, random_state=0).fit(X)
    report = describe_clusters(model, sp.coo_matrix(X))
    for cluster, marks in report.table["marks"].items():
        topic = np.bincount(topics[model.labels_ == cluster]).argmax()
        assert {int(mark.split()[1]) // 60 for mark in marks} == {topic}
    assert "present" in report.to_html()


COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)[GROUPS]
PICTURES = np.tile(COLOURS[:, None, None], (1, 20, 24, 1))


@pytest.mark.parametrize(
    "X",
    [
        PICTURES,
        PICTURES.transpose(0, 3, 1, 2) / 255,
        [picture[: 12 + row % 8] for row, picture in enumerate(PICTURES)],
        [Image.fromarray(picture) for picture in PICTURES],
    ],
    ids=["bytes", "floats with channels first", "mixed sizes", "pillow"],
)
def test_thumbnails_show_their_rows(clusterer, X):
    shown = thumbnails(describe_clusters(embedded(clusterer), X))
    assert len(shown) >= 12
    for name, pixels in shown.items():
        assert_allclose(pixels.mean((0, 1)), COLOURS[int(name.split()[1])], atol=8)


def test_thumbnails_of_pillow_images_are_upright_and_keep_sixteen_bits(clusterer):
    X = [Image.fromarray(np.full((20, 24), 1000 + 1000 * group, np.uint16)) for group in GROUPS]
    for image in X:
        image.getexif()[ExifTags.Base.Orientation] = 6
    shown = thumbnails(describe_clusters(embedded(clusterer), X))
    assert len(shown) >= 12
    for name, pixels in shown.items():
        assert pixels.shape[:2] == (24, 20)
        assert_allclose(pixels, 127.5 * GROUPS[int(name.split()[1])], atol=1)


def test_files_are_named_without_the_folder_that_they_share(clusterer, tmp_path):
    paths = [tmp_path / f"{row} & co.png" for row in range(N)]
    for path, picture in zip(paths, PICTURES, strict=True):
        Image.fromarray(picture).save(path)
    X = pd.Series(paths, index=np.arange(N)[::-1])
    bare = DisCoderClusterer(3, **QUICK).fit(X)
    for model in embedded(clusterer), bare:
        report = describe_clusters(model, X)
        shown = thumbnails(report)
        assert shown and tmp_path.name not in report.to_html()
        for name, pixels in shown.items():
            row = int(name.removesuffix(" & co.png"))
            assert_allclose(pixels.mean((0, 1)), COLOURS[row], atol=8)


@pytest.mark.parametrize(
    "model",
    [
        DisCoderClusterer(3, image_shape=(8, 8), **QUICK),
        make_pipeline(StandardScaler(), DisCoderClusterer(3, image_shape=(8, 8), **QUICK)),
        make_pipeline(untrained(), DisCoderClusterer(3, max_epochs=2, random_state=0)),
    ],
    ids=["bare", "scaled", "featurizer"],
)
@pytest.mark.usefixtures("small_fits")
def test_flat_rows_are_shown_as_the_images_that_the_model_takes_them_for(digits, model):
    images = digits[0][:100]
    X = images.reshape(100, 64)
    shown = thumbnails(describe_clusters(model.fit(X), X))
    assert shown
    for name, pixels in shown.items():
        assert_allclose(pixels[..., 0], images[int(name.split()[1])] * 255 / 16, atol=1)


@pytest.mark.parametrize("n_rows, side", [(4000, 64), (400, 160)])
def test_the_page_stays_small_with_many_clusters(n_rows, side):
    rng = np.random.RandomState(0)
    centres = rng.randn(300, 32).astype(np.float32)
    model = DisCoderClusterer(300, max_epochs=3, n_init=1, random_state=0)
    model.fit(np.tile(centres, (5, 1)) + 0.1 * rng.randn(1500, 32))
    points = centres[np.arange(n_rows) % 300] + 0.1 * rng.randn(n_rows, 32)
    # Noise is what compresses worst.
    noise = np.broadcast_to(
        rng.randint(256, size=(side, side, 3), dtype=np.uint8), (n_rows, side, side, 3)
    )
    report = describe_clusters(embedded(model, points), noise)
    assert report.table["size"].sum() == n_rows and (report.table["size"] > 0).sum() > 100
    assert len(report.to_html().encode()) < 20_000_000


def test_the_file_is_the_page_in_utf8_whatever_the_text_holds(clusterer, tmp_path):
    report = describe_clusters(embedded(clusterer), [f"{text} é\0\udce9" for text in TEXTS])
    del report.table["size"]
    assert report.to_html(tmp_path / "report.html") is None
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page == report.to_html() and "é ?" in page and "\0" not in page


def test_wrong_models_are_named():
    with pytest.raises(TypeError, match=r"a clusterer, a classifier.*got StandardScaler"):
        describe_clusters(make_pipeline(StandardScaler()).fit(POINTS), POINTS)
    with pytest.raises(NotFittedError):
        describe_clusters(DisCoderClusterer(), POINTS)
    with pytest.raises(NotFittedError):
        DendrogramDisplay.from_estimator(DisCoderClusterer())


def test_without_the_extra_the_import_works_and_the_error_says_what_to_install():
    script = """
import sys

class Missing:
    def find_spec(self, name, *_):
        if name in ("pandas", "jinja2", "matplotlib"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Missing())
from aetlearn.inspection import describe_clusters
describe_clusters(None, None)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert re.match("ImportError: .*pip install pandas jinja2", result.stderr.splitlines()[-1])


def test_dendrogram_is_that_of_scipy():
    tree = linkage(np.random.RandomState(0).rand(12, 3), "average")
    expected = dendrogram(tree, no_plot=True)
    ax = DendrogramDisplay(tree[:, :2].astype(int), tree[:, 2]).plot().ax_
    assert [tick.get_text() for tick in ax.get_yticklabels()] == expected["ivl"]
    links = np.stack([expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10], axis=2)
    drawn = ax.collections[0].get_segments()
    assert_allclose(*(sorted(own, key=lambda link: link[1, 0]) for own in (drawn, links)))
    pyplot.close("all")


def test_dendrogram_of_a_pipeline_shows_labels_as_text(clusterer):
    labels = ["$5 or $^", "b", "c"]
    display = DendrogramDisplay.from_estimator(embedded(clusterer), labels=labels)
    display.figure_.canvas.draw()
    assert sorted(tick.get_text() for tick in display.ax_.get_yticklabels()) == labels
    assert_array_equal(display.distances, clusterer.distances_)
    with pytest.raises(ValueError, match="2 names for 3 clusters"):
        DendrogramDisplay.from_estimator(clusterer, labels=["a", "b"])
    pyplot.close("all")
