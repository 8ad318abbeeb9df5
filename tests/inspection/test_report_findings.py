"""What the report says about a table's columns, later rows, levels, time and files."""

import base64
import copy
import html
import io
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters

POINTS, GROUPS = make_blobs([60, 40, 20], centers=[[0, 0], [15, 15], [80, -20]], random_state=0)
N = len(GROUPS)


@pytest.fixture(autouse=True)
def no_map(monkeypatch):
    """Its t-SNE would take most of the time."""
    monkeypatch.setattr("aetlearn.inspection._summary.embed", lambda v: np.zeros((len(v), 2)))


@pytest.fixture(scope="module")
def model():
    return DisCoderClusterer(3, random_state=0).fit(POINTS)


def text_of(report, start="<body"):
    page = report.to_html().partition(start)[2].partition("<script")[0]
    return " ".join(html.unescape(re.sub("<.*?>", "", page.replace("<dd>", " "))).split())


def data_of(report):
    return json.loads(re.search(r'application/json">(.*?)</script>', report.to_html())[1])


@pytest.mark.parametrize("is_ours", [True, False])
def test_later_rows_have_the_shares_at_the_fit_beside_theirs(model, is_ours):
    model = model if is_ours else KMeans(3, random_state=0).fit(POINTS)
    assert "share_at_fit" not in describe_clusters(model, POINTS[::-1]).table
    report = describe_clusters(model, np.vstack([POINTS[GROUPS == 0][:10], POINTS[GROUPS == 1]]))
    clusters = [model.labels_[group == GROUPS][0] for group in range(3)]
    assert_allclose(report.table["share_at_fit"][clusters], [1 / 2, 1 / 3, 1 / 6])
    assert_allclose(report.table["share"][clusters], [0.2, 0.8, 0])
    text = text_of(report)
    assert "20.0% 50.0% −30.0" in text and "none of these rows 0 0.0% 16.7% −16.7" in text


def test_other_levels_are_shown_with_how_to_get_them(model):
    assert "also supports" not in text_of(describe_clusters(model, POINTS))
    model = copy.deepcopy(model)
    model.n_clusters_levels_ = np.array([2, 3, 9])
    for given in model, make_pipeline(FunctionTransformer(), model):
        report = describe_clusters(given, POINTS)
        for text in text_of(report), repr(report):
            assert re.findall(r"also supports (\d+)", text) == ["2", "9"]
            assert "9 clusters: fit again with n_clusters=9" in text
            assert eval(re.search(r"2 clusters: (\S+)", text)[1], {"model": given}).n_clusters_ == 2


def test_after_a_merge_a_default_name_has_the_clusters_number(model):
    rows = describe_clusters(model.merge([[0, 1]]), POINTS).rows
    assert set(zip(rows["cluster"], rows["name"], strict=True)) == {
        (0, "Cluster 0"),
        (1, "Cluster 1"),
    }


def test_a_column_that_alone_explains_the_clusters_is_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"near": GROUPS + rng.normal(0, 0.6, N), "town": rng.integers(40, size=N)})
    X["town"] = X["town"].map("town {}".format).astype("category")
    assert "alone" not in repr(describe_clusters(GROUPS, X))
    for column in np.array(["b", "c", "a"])[GROUPS], np.array([5, 9, 1])[GROUPS] + rng.random(N):
        report = describe_clusters(GROUPS, X.assign(tariff=column))
        for text in text_of(report), repr(report):
            assert "One column alone explains these clusters: tariff." in text


def test_one_fact_gets_one_mark():
    rng = np.random.default_rng(0)
    deck, minutes = (GROUPS + (rng.random(N) < 0.15)) % 3, rng.normal(100 + 60 * GROUPS, 20)
    X = pd.DataFrame({"deck": deck + 1, "fare": np.array(["top", "mid", "low"])[deck]})
    X = X.assign(is_low=deck == 2, minutes=minutes, charge=(0.17 * minutes).round(2))
    X["calls"] = rng.normal(10 + 6 * GROUPS, 2)
    table = describe_clusters(GROUPS, X).table
    for marks in table["marks"][0], table["marks"][2], table["versus_nearest"][0]:
        names = {mark.split()[0] for mark in marks}
        facts = {"deck", "fare", "is_low"}, {"minutes", "charge"}, {"calls"}
        assert [len(names & fact) for fact in facts] == [1, 1, 1]


def test_the_word_of_a_mark_agrees_with_its_numbers():
    labels, claims = np.repeat([0, 1], 200), np.zeros(400)
    claims[:80], claims[200:210] = 1, np.linspace(500, 900, 10)
    marks = describe_clusters(labels, pd.DataFrame({"claims": claims})).table["marks"]
    assert marks.tolist() == [["claims > 0 (40% vs 5%)"], ["claims ≤ 0 (95% vs 60%)"]]


def test_a_median_date_is_as_precise_as_the_dates():
    days = pd.Timestamp("2020-03-01") + pd.to_timedelta(
        np.arange(N) % 2 + 100 * (np.arange(N) >= 60), "D"
    )
    marks = describe_clusters(np.arange(N) // 60, pd.DataFrame({"joined": days})).table["marks"]
    assert marks[1] == ["joined later (2020-06-09 vs 2020-03-01)"]


def test_the_least_typical_row_shows_its_odd_value_beside_the_usual():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(10 * GROUPS[:, None] + rng.normal(size=(N, 8))).add_prefix("x").round(1)
    X["pulse"] = np.array([60, 90, 120])[GROUPS] + np.arange(N) % 5
    row = np.flatnonzero(GROUPS == 0)[0]
    X.loc[row, "pulse"] = 100  # ordinary among all rows
    vectors = POINTS + 9 * (np.arange(N) == row)[:, None] * [-1, 0]
    text = text_of(describe_clusters(GROUPS, X, vectors=vectors), 'class="quotes least">')
    assert text.startswith("pulse 100 usually 60 to 64")


def test_a_row_is_listed_whole_and_exactly():
    X = pd.DataFrame(POINTS[:, :1] + np.arange(76)).add_prefix("x")
    X["amount"], X["account"] = 1688610.7 + np.arange(N) / 4, 40005530.0 + np.arange(N)
    X.loc[1, "account"] = np.nan
    data = data_of(describe_clusters(GROUPS, X.set_axis([f"{row:070}" for row in range(N)])))
    label, _, *values = data["records"][data["row"].index(0)]
    assert data["columns"] == list(X) and label == "0" * 70
    assert values[-2:] == ["1688610.70", "40005530"]


def test_copies_name_the_ids_in_which_they_differ():
    orders = pd.DataFrame({"order": [f"A{row}" for row in range(N)], "size": GROUPS})
    text = text_of(describe_clusters(GROUPS, orders.assign(gift=np.arange(N) % 2)))
    assert "when the ids in order are left out" in text and "equal by chance" in text


def test_the_context_has_the_same_level_in_every_cluster():
    rng = np.random.default_rng(0)
    context = pd.DataFrame(
        {
            "churn": np.where(rng.random(N) < np.array([0.05, 0.9, 0.3])[GROUPS], "Yes", "No"),
            "channel": rng.choice(["web", "shop", "phone"], N),
            "age": rng.integers(20, 70, N),
        }
    )
    report = describe_clusters(GROUPS, POINTS, context=context)
    for marks in report.table["context"]:
        assert sum(mark.startswith("churn = Yes") for mark in marks) == 1
    found = {label: texts for label, texts, _ in data_of(report)["comparisons"]}
    for column, level in ("churn", "Yes"), ("channel", "shop"):
        shares = (context[column] == level).groupby(GROUPS).mean()
        assert found[f"{column} = {level}"] == [f"{share:.0%}" for share in shares]
    assert [*map(float, found["age (median)"])] == context["age"].groupby(GROUPS).median().tolist()
    assert "churn = No" not in found


@pytest.mark.parametrize(
    "dates, partial",
    [
        (pd.date_range("2024-01-01", "2025-01-01"), "2025-01"),
        (pd.date_range("2024-01-25", "2024-12-31"), "2024-01"),
        (pd.date_range("2024-01-01", "2024-12-31"), None),
        (pd.date_range("2024-01-01", "2024-06-28", freq="B"), None),
        (pd.date_range("2023-01-01", periods=24, freq="MS"), None),
    ],
    ids=["ends early", "starts late", "whole", "working days", "monthly"],
)
def test_a_partial_period_is_marked_and_is_no_decline(dates, partial):
    labels = np.arange(2 * len(dates)) % 2
    context = pd.Series(dates.repeat(2), name="day")
    report = describe_clusters(labels, labels[:, None] * 1.5, context=context)
    found = re.search(r"cover only part of (\S+)\.", text_of(report))
    assert (found and found[1]) == partial
    label, growth, _ = data_of(report)["comparisons"][-1]
    assert label == "growth" and abs(float(growth[0][:-1])) <= 2


def test_nulls_among_arrows_categories_are_missing():
    tiers = pa.array([["gold", "iron", None][group] for group in GROUPS]).dictionary_encode()
    table = pa.table({"tier": tiers, "x": POINTS[:, 0]})
    report = describe_clusters(GROUPS, table, context=table.rename_columns(["rank", "y"]))
    assert "tier missing (100% vs 0%)" in report.table["marks"][2]
    assert report.rows[["tier", "rank"]].isna().sum().tolist() == [20, 20]
    for column in tiers, table["tier"]:
        assert describe_clusters(column, POINTS).table["size"][-1] == 20
        texts = describe_clusters(GROUPS, column, vectors=POINTS).rows["text"]
        assert set(texts[GROUPS == 2]) == {""}


def test_a_code_for_a_missing_value_is_read_as_at_the_fit():
    X = pd.DataFrame({"depth": POINTS[:, 0].round(1), "kind": np.array(["a", "b", "c"])[GROUPS]})
    X.loc[np.flatnonzero(GROUPS == 2)[:12], "depth"] = -9999
    report = describe_clusters(DisCoderClusterer(3, random_state=0).fit(X), X)
    assert "-9999" not in str(report.table["marks"].tolist()).replace(",", "")


@pytest.fixture
def paths(tmp_path):
    paths = [tmp_path / f"{row}.png" for row in range(12)]
    for row, path in enumerate(paths):
        Image.new("RGB", (20, 60) if row == 3 else (60, 40), (20 * row, 0, 0)).save(path)
    return paths


def test_a_portrait_among_landscapes_is_whole_and_rows_name_their_files(paths):
    report = describe_clusters(np.arange(12) % 2, paths)
    assert report.rows["file"].tolist() == [path.name for path in paths]
    urls = {name: url.partition(",")[2] for name, url in data_of(report)["records"]}
    sizes = {name: Image.open(io.BytesIO(base64.b64decode(urls[name]))).size for name in urls}
    assert sizes.pop("3.png") == (20, 60) and set(sizes.values()) == {(60, 40)}


@pytest.mark.parametrize("missing", [[0], [11], range(12)], ids=["first", "last", "all"])
def test_a_missing_picture_is_named(paths, missing):
    for row in missing:
        paths[row].unlink()
    with pytest.raises(ValueError, match=rf"cannot be read(?s:.*)\b{missing[0]}\.png"):
        describe_clusters(np.arange(12) % 2, list(map(str, paths)), vectors=POINTS[:12])


def test_the_rows_have_the_texts_once_and_a_tables_columns():
    texts = pd.Series([f"letter number {group}" for group in GROUPS], name="text")
    rows = describe_clusters(GROUPS, texts, vectors=POINTS, context=texts).rows
    assert list(rows)[5:] == ["text"] and rows["text"].tolist() == texts.tolist()
    rows = describe_clusters(GROUPS, pd.DataFrame(POINTS, columns=["name", "y"])).rows
    assert_allclose(rows[["X_name", "y"]], POINTS)


def test_segments_that_cut_a_continuum_are_not_called_mixed():
    X = pd.DataFrame(np.random.default_rng(0).random((600, 3))).add_prefix("x")
    table = describe_clusters(KMeans(7, random_state=0).fit_predict(X), X).table
    assert (table["stability"] < 0.55).any() and not table["mixed"].any()
