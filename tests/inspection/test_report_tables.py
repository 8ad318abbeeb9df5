"""Other models than ours, the context, the table of rows and the spreadsheet."""

import csv
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn.inspection import describe_clusters
from aetlearn.inspection._ignored import Ignored
from aetlearn.inspection._input import content_of

POINTS, GROUPS = make_blobs([60, 40, 20], centers=[[0, 0], [15, 15], [80, -20]], random_state=0)
NAMES, N = np.array(["ant", "bee", "cat"])[GROUPS], len(GROUPS)
MODELS = {
    "k-means": make_pipeline(StandardScaler(), KMeans(3, random_state=0)),
    "mixture": GaussianMixture(3, random_state=0),
    "no predict": AgglomerativeClustering(3),
    "classifier": LogisticRegression(),
    "search": GridSearchCV(LogisticRegression(), {"C": [1]}),
    "our classifier": DisCoderClassifier(
        column_kinds={"x": "number"}, max_epochs=50, random_state=0
    ),
}
LABELS = {
    "integers": 7 * GROUPS + 1,
    "floats": 1.0 * GROUPS,
    "list": NAMES.tolist(),
    "categories": pd.Series(pd.Categorical(NAMES, ["cat", "bee", "ant", "unused"])),
    "polars": pl.Series(NAMES),
    "arrow": pa.array(NAMES),
}


@pytest.mark.parametrize("model", [*MODELS.values(), *LABELS.values()], ids=[*MODELS, *LABELS])
def test_any_model_or_labels(model):
    X = pd.DataFrame(POINTS, columns=["x", "y"])
    if hasattr(model, "fit"):
        model.fit(X, NAMES)
        labels = model.predict(X) if hasattr(model, "predict") else model.labels_
    else:
        labels = np.asarray(model)
    report = describe_clusters(model, X)
    assert_array_equal(report.rows["cluster"], labels)
    table = report.table.sort_values("size", ascending=False)
    assert table["size"].tolist() == [60, 40, 20]
    assert table["nearest"].tolist()[:2] == [table.index[1], table.index[0]]
    assert (table[["confidence", "stability"]] > 0.8).all(axis=None) and not table["mixed"].any()
    assert any(mark.startswith("x higher") for mark in table["marks"].iloc[2])
    assert (report.rows["runner_up"] != report.rows["cluster"]).all()


def test_noise_is_listed_but_is_no_cluster():
    X = np.vstack([POINTS, [[7, 7], [8, 12]]])
    model = DBSCAN(3).fit(X)
    for given in model, [*NAMES, None, np.nan]:
        report = describe_clusters(given, X)
        assert report.table.loc[-1, ["name", "size"]].tolist() == ["no cluster", 2]
        assert report.table.loc[-1, ["stability", "nearest"]].isna().all()
        assert -1 not in [*report.table["nearest"].dropna(), *report.rows["runner_up"]]
        assert '<h1 dir="auto">3 clusters in 122 rows' in report.to_html()
    with pytest.raises(ValueError, match="DBSCAN cannot predict, so X must be the 122 rows"):
        describe_clusters(model, POINTS)


@pytest.mark.parametrize("mark", [None, "", "-1"])
def test_a_spreadsheet_leaves_rows_without_a_cluster_in_several_ways(mark):
    table = describe_clusters(np.where(GROUPS == 2, mark, NAMES), POINTS).table
    assert table["name"].to_dict() == {-1: "no cluster", "ant": "ant", "bee": "bee"}


def test_texts_without_the_vectors_of_the_fit_ask_for_them():
    model = DisCoderClusterer(3, max_epochs=1, random_state=0).fit(POINTS)
    with pytest.raises(ValueError, match=r"X holds texts.* as its vectors"):
        describe_clusters(model, NAMES)


def test_rows_agree_with_the_clusterer_and_keep_names_index_and_context():
    model = DisCoderClusterer(3, random_state=0).fit(POINTS).rename({1: "Fees"})
    texts = pd.Series(NAMES, index=pd.Index(np.arange(N)[::-1] + 500, name="ticket"))
    context = pd.DataFrame({"name": NAMES, "paid": 1.5 * GROUPS}, index=texts.index)
    report = describe_clusters(model, texts, vectors=POINTS, context=context)
    rows, log_p = report.rows, model.transform(POINTS)
    assert list(rows)[:5] == ["cluster", "name", "confidence", "runner_up", "typicality"]
    assert_array_equal(rows["cluster"], model.labels_)
    assert_array_equal(rows["name"], model.cluster_names_[model.labels_])
    assert_allclose(rows["confidence"], np.exp(log_p).max(1), rtol=1e-6)
    assert_array_equal(rows["runner_up"], np.argsort(-log_p)[:, 1])
    assert_array_equal(rankdata(rows["typicality"]), rankdata(model.score_samples(POINTS)))
    pd.testing.assert_frame_equal(
        rows.iloc[:, 5:7], context.rename(columns={"name": "context_name"})
    )
    assert list(rows)[7:] == ["text"] and rows["text"].tolist() == texts.tolist()
    assert report.table["name"].tolist() == ["Cluster 0", "Fees", "Cluster 2"]
    assert report.table["marks"][model.labels_[0]] == [NAMES[0]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_each_column_of_the_context_is_described_and_changes_no_measure(frame):
    rng = np.random.RandomState(0)
    context = {
        "paid": np.array([10.5, 10.5, 99.5])[GROUPS],
        "channel": ["web" if row % 4 else "fax" for row in range(N)],
        "note": [f"the {name} is at {rng.randint(10**6)}" for name in NAMES],
    }
    report = describe_clusters(GROUPS, POINTS, context=frame(context))
    note, paid, channel = report.table["context"][2]
    assert note == "note has cat" and paid == "paid = 99.5 (100% vs 0%)"
    assert channel.startswith("channel = web (")
    plain = describe_clusters(GROUPS, POINTS).table
    pd.testing.assert_frame_equal(report.table.drop(columns="context"), plain)


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.dt.date,
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.tz_localize("Asia/Tokyo"),
        lambda dates: dates.dt.to_period("M"),
        lambda dates: pd.to_numeric(dates.dt.strftime("%Y%m%d")),
        lambda dates: dates.fillna(pd.Timestamp("2203-01-01"), limit=1),
    ],
    ids=["timestamps", "dates", "text", "with a zone", "periods", "numbers", "a typo"],
)
def test_a_date_shows_the_clusters_over_time(convert):
    dates = pd.Series(pd.to_datetime(["2023-01-01", "2023-03-01", "2024-01-01"])[GROUPS])
    dates[np.flatnonzero(GROUPS == 0)[:5]] = pd.NaT
    page = describe_clusters(GROUPS, POINTS, context=convert(dates).rename("opened")).to_html()
    assert "a bar for each month from 2023-01 to 2024-01" in page
    peaks = re.findall(r"peak (\d+) \((.*?)\)", page)
    assert peaks == [("55", "2023-01"), ("40", "2023-03"), ("20", "2024-01")]


def test_what_tells_a_segment_from_its_nearest_comes_first():
    rng, segments = np.random.RandomState(0), np.repeat([0, 1, 2], [100, 100, 800])
    X = pd.DataFrame({f"spend {i}": rng.randn(1000) + 9 * (segments < 2) for i in range(7)})
    X["age"] = np.array([30, 50, 40])[segments] + 5 * rng.randn(1000)
    report = describe_clusters(segments, X)
    young, old = X.groupby(segments)["age"].median()[:2]
    assert report.table["versus_nearest"][0] == [f"age lower ({young:.1f} vs {old:.1f})"]
    assert [mark.split()[0] for mark in report.table["marks"][0][:2]] == ["age", "spend"]
    overview = report.to_html().partition('data-cluster="0"')[2]
    assert overview.index("age</bdi>") < overview.index(f"{old:.1f}") < overview.index("<bdi>spend")


def test_a_fit_on_a_raw_table_is_explained_in_its_columns_as_the_fit_read_them():
    X = pd.DataFrame(
        {
            "customer": [f"C{row:04}" for row in range(N)],
            "income": [f"{value:,.2f}" for value in 1000 * (POINTS[:, 0] + 10)],
            "plan": np.array(["free", "team", "pro"])[GROUPS],
            "region": np.where(GROUPS == 2, 13, 11 + np.arange(N) % 2),
            "secret": NAMES,
        }
    )
    X.loc[::10, "income"], X.loc[::7, "plan"] = "n/a", X["plan"].str.upper()
    kinds = {"region": "category", "secret": "ignore"}
    model = DisCoderClusterer(3, column_kinds=kinds, random_state=0).fit(X)
    report = describe_clusters(model, X.assign(secret_too=NAMES))
    marks = report.table["marks"][model.labels_[GROUPS == 2][0]]
    median = 1000 * (np.median(POINTS[(GROUPS == 2) & (X["income"] != "n/a"), 0]) + 10)
    assert {"plan = pro (100% vs 0%)", "region = 13 (100% vs 0%)"} <= set(marks)
    assert any(mark.startswith(f"income higher ({median:,.0f} vs") for mark in marks)
    page = report.to_html()
    assert "C0017" in page and "secret" not in page


def test_the_spreadsheet_keeps_any_script_and_runs_nothing(tmp_path):
    kept = ["退款 😀", "لم تصل", 'a "b";=c,\nd', "1+1", "", "0", "0.5"]
    guarded = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=A1", " =A1", "\uff1dA1", "1234567890123456789"]
    notes = np.resize(np.array([*kept, *guarded, "00742"], dtype=object), N)
    context = pd.DataFrame({"=note": notes, "change": -1.5, "id": 2**60}, index=notes)
    report = describe_clusters(["=" + name for name in NAMES], POINTS, context=context)
    report.to_csv(tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
    expected = [note if note in kept else "'" + note for note in notes]
    assert [row["'=note"] for row in rows] == [row["index"] for row in rows] == expected
    assert [row["name"] for row in rows] == ["'=" + name for name in NAMES]
    assert {(row["change"], row["id"]) for row in rows} == {(-1.5, f"'{2**60}")}
    assert_allclose([row["typicality"] for row in rows], report.rows["typicality"], atol=1e-4)


SHUFFLED = pd.Series(GROUPS).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"model": GROUPS[1:]}, "X has 120 rows, but the model has labelled 119"),
        ({"model": POINTS}, "one label for each row"),
        ({"model": POINTS[:, 0]}, "fractions"),
        ({"model": np.arange(2001), "X": np.zeros((2001, 1))}, "2,000 clusters at most"),
        ({"vectors": POINTS[1:]}, "vectors has 119 rows"),
        ({"context": SHUFFLED[1:]}, "context has 119 rows"),
        ({"context": "channel"}, "context must be a frame"),
        ({"X": pd.DataFrame(POINTS), "context": SHUFFLED}, "same index in different orders"),
        ({"X": "tickets.csv"}, "single name"),
        ({"title": 3}, "title must be a string"),
    ],
)
def test_wrong_arguments_are_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        describe_clusters(**{"model": GROUPS, "X": POINTS} | change)


def test_the_page_stays_under_20_mb_and_counts_all_rows():
    rng, labels = np.random.RandomState(0), np.arange(3000) % 3
    codes = rng.randint(0x4E00, 0x9000, (3, 300), np.int32)
    notes = codes.view("U300").ravel()  # three bytes a character
    context = pd.DataFrame(dict.fromkeys("abcdefghij", notes[labels]))
    page = describe_clusters(labels, rng.rand(len(labels), 1), context=context).to_html()
    assert 8_000_000 < len(page.encode()) < 20_000_000
    assert re.search(r"only a sample, [\d,]+ of the 3,000 rows", page) and "size 1,000" in page


def test_a_marker_stays_missing_in_rows_that_alone_suggest_another_kind():
    towns = np.array([f"town{row % 30}" for row in range(N)], object)
    towns[::40] = "N/A"
    X = pd.DataFrame(POINTS, columns=["x", "y"]).assign(town=towns)
    model = DisCoderClusterer(3, max_epochs=1, random_state=0).fit(X)
    assert model.column_kinds_["town"] == "category"
    distinct = X[:30]  # in which the towns look like ids
    town = content_of(distinct, [model], Ignored.of([], [], distinct), 30).columns[2]
    assert town.isna().tolist() == [True] + 29 * [False]
