"""Tables over months of use: repeated facts, later dates, and what a model keeps of the cells."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from generated import tickets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn.preprocessing import TableEncoder

START = pd.Timestamp("2024-01-01")


def members(n=300, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    columns = {
        "height": rng.normal(150 + 14 * y, 3).round(1),
        "fee": rng.lognormal(2 + 2 * (y == 1), 0.3).round(2),
        "sessions": rng.poisson(12 + 25 * (y == 2)),
    }
    return pd.DataFrame(columns), y


def days(values):
    return START + pd.to_timedelta(values, "D")


def fit(X, n_clusters="auto", **params):
    return DisCoderClusterer(n_clusters, random_state=0, **params).fit(X)


X, Y = members()
RNG = np.random.default_rng(1)
MINUTES, AGENT, OPENED = RNG.gamma(4, 40, 300), RNG.integers(9, size=300), RNG.random(300) * 90
EXTRA = MINUTES * (RNG.random(300) < 0.3)
REPEATED_FACTS = {
    "numbers": {"minutes": MINUTES, "charge": (0.17 * MINUTES).round(2)},
    "categories": {"agent": [f"a{i}" for i in AGENT], "team": [f"t{i // 3}" for i in AGENT]},
    "a number and its bands": {"minutes": MINUTES, "band": np.where(MINUTES > 150, "hi", "lo")},
    "dates": {"opened": days(OPENED), "closed": days(OPENED + RNG.exponential(20, 300))},
    "a date and its month": {"opened": days(OPENED), "month": days(OPENED).month_name()},
    "often zero": {"has": EXTRA > 0, "extra": EXTRA, "cost": (EXTRA / 7).round(2)},
}


@pytest.fixture(autouse=True)
def same_draws_in_any_order_of_tests():
    RNG.bit_generator.state = np.random.default_rng(2).bit_generator.state


@pytest.mark.parametrize("columns", REPEATED_FACTS.values(), ids=REPEATED_FACTS)
def test_an_unrelated_fact_gets_no_weight_by_being_repeated(columns):
    weights = TableEncoder().fit(X.assign(**columns)).column_weights_
    assert {name for name, weight in weights.items() if weight} == set(X)


def test_a_related_fact_counts_once_however_often_it_is_repeated():
    once = TableEncoder().fit(X).column_weights_
    thrice = TableEncoder().fit(X.assign(inches=X.height / 2.54, m=X.height / 100)).column_weights_
    together = np.linalg.norm([thrice[name] for name in ("height", "inches", "m")])
    assert together / thrice["fee"] == pytest.approx(once["height"] / once["fee"], rel=0.15)


def test_texts_with_topics_count_and_random_words_do_not():
    topics, y = tickets(300)
    assert (
        adjusted_rand_score(
            y, fit(pd.DataFrame(REPEATED_FACTS["categories"]).assign(body=topics), 3).labels_
        )
        > 0.9
    )
    words = np.array([f"w{a}{b}" for a in "abcdefgh" for b in "abcdefgh"])
    noise = [" ".join(row) for row in RNG.choice(words, (300, 6))]
    weights = TableEncoder().fit(X.assign(a=RNG.permutation(topics), b=noise)).column_weights_
    assert weights["a"] > 0 == weights["b"]


def test_the_interval_between_two_dates_counts_also_next_year():
    booked = RNG.random(300) * 700
    frame = pd.DataFrame({"rate": RNG.normal(100 + 50 * (Y == 0), 10), "booked": days(booked)})
    frame["arrival"] = days(booked + RNG.normal(1, 0.1, 300) * np.array([3, 30, 90])[Y])
    model, year = fit(frame, 3), pd.Timedelta(days=1000)
    assert "arrival_since_booked" in model.input_spec_.reader.get_feature_names_out()
    assert adjusted_rand_score(Y, model.labels_) > 0.95
    later = frame.assign(booked=frame.booked + year, arrival=frame.arrival + year)
    assert_array_equal(model.predict(later), model.labels_)


def test_an_age_counts_and_a_newer_customer_is_one_of_the_newest():
    since = RNG.normal(np.array([-3000, -3000, -200])[Y], 100)
    frame = X[["fee"]].assign(since=days(since), seen=days(RNG.random(300) * 30))
    model = fit(frame, 3)
    assert adjusted_rand_score(Y, model.labels_) > 0.95
    newest = frame[Y == 2].assign(since=days(400), seen=days(401))
    assert_array_equal(model.predict(newest), model.labels_[Y == 2])
    assert model.score_samples(newest).mean() > np.quantile(model.score_samples(frame), 0.25)


@pytest.mark.parametrize("months", [1, 3, 24])
def test_later_dates_are_neither_odd_nor_a_new_cluster(months):
    def dated(frame, shift):
        return frame.assign(day=days(shift + OPENED / 3))

    model = fit(dated(X, 0), 3, column_weights={"day": 1})
    later = dated(members(seed=2)[0], 30 * months)
    assert np.median(model.score_samples(later)) > np.quantile(
        model.score_samples(dated(X, 0)), 0.25
    )
    updated = model.update(later)
    assert updated.n_clusters_ == 3
    assert np.mean(updated.labels_ == model.labels_) > 0.97


def test_groups_that_one_category_alone_sets_apart():
    columns = {"type": np.array(["AA", "Aa", "aa"])[Y], "market": np.where(Y, "NA", "EU")}
    frame = pd.DataFrame(columns).assign(weak=np.random.default_rng(0).normal(Y, 2))
    model = fit(frame, 3, column_kinds=dict.fromkeys(columns, "category"))
    assert adjusted_rand_score(Y, model.labels_) == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_old", "n_new", "n_updates"), [(200, 500, 10), (300, 1000, 4)])
def test_a_rare_combination_of_categories_is_no_new_cluster(seed, n_old, n_new, n_updates):
    def month(n_rows, seed):
        frame, y = members(n_rows, seed)
        others = np.random.default_rng(seed).choice(3, n_rows, p=[0.93, 0.035, 0.035])
        return frame.assign(plan=np.array(["basic", "pro", "team"])[(y + others) % 3])

    model = fit(month(n_old, seed), 3)
    for later in range(n_updates):
        model = model.update(month(n_new, 10 + later))
    assert model.n_clusters_ == 3


def test_many_updates_add_no_cluster_until_one_is_there():
    first = model = fit(X, 3)
    for month in range(30):
        model = model.update(members(150, 10 + month)[0])
    assert model.n_clusters_ == 3
    assert np.mean(model.predict(X) == first.labels_) > 0.98
    rows = members(150, 9)[0].astype(float)
    rows.loc[:14] = RNG.normal([200, 30, 60], 3, (15, 3))
    assert_array_equal(model.update(rows).labels_ >= 3, np.arange(150) < 15)


@pytest.mark.parametrize("declare", ["column_kinds", "dtype"])
def test_a_declared_category_is_literal(declare):
    frame = X.assign(allele=np.array(["AA", "Aa", "NA"])[Y])
    encoder = TableEncoder({"allele": "category"}) if declare == "column_kinds" else TableEncoder()
    encoded = encoder.fit_transform(
        frame.astype({"allele": "category"}) if declare == "dtype" else frame
    )
    assert encoder.get_feature_names_out()[3:].tolist() == ["allele_AA", "allele_Aa", "allele_NA"]
    assert_array_equal(encoder.transform(frame), encoded)


def test_a_declared_number_has_no_missing_value_codes():
    frame = X.assign(price=np.array([9, 19, 999])[Y])
    assert TableEncoder().fit(frame).missing_codes_ == {"price": [999]}
    assert TableEncoder({"price": "number"}).fit(frame).missing_codes_ == {}


def test_a_row_is_read_alone_as_in_its_batch():
    frame = X.assign(
        sign=np.where(Y, "+", "-"),
        answer=np.array(["y", "yes", "maybe"])[Y],
        paid=[f"{1000 * fee:,.0f}.5" for fee in X.fee],
        day=days(40 * Y + OPENED / 3).strftime("%d/%m/%Y"),
    )
    encoder = TableEncoder().fit(frame)
    assert all(encoder.column_weights_.values())
    whole = encoder.transform(frame)
    for rows in (*np.arange(9)[:, None], np.flatnonzero(Y == 0), np.flatnonzero(Y < 2)):
        assert_allclose(encoder.transform(frame.iloc[rows]), whole[rows], atol=1e-6)


def test_a_batch_whose_other_notation_makes_cells_ambiguous_is_refused():
    dates = days(40 * Y + OPENED / 3)
    encoder = TableEncoder().fit(X.assign(day=dates.strftime("%d/%m/%Y")))
    with pytest.raises(ValueError, match=r"'day'.* another way than at fit"):
        encoder.transform(X.assign(day=dates.strftime("%m/%d/%Y")))


def test_a_row_without_values_gets_the_prior():
    frame, empty = X[(Y > 0) | (X.index < 90)], X[:1] * np.nan
    model = fit(pd.concat([frame, empty]), 3)
    assert_allclose(model.predict_proba(empty)[0], model.cluster_prior_, atol=1e-6)
    assert model.labels_[-1] == model.predict(empty)[0]
    classifier = DisCoderClassifier(max_epochs=2, random_state=0).fit(
        X.mask(np.eye(300, 3, dtype=bool)), np.where(X.index < 9, Y, -1)
    )
    assert classifier.predict_proba(empty).max() < 0.4


def test_surveys_have_a_flag_for_each_option():
    options = np.array(["tea", "milk", "cola", "juice", "beer", "wine"])
    chosen = RNG.random((300, 6)) < np.where(np.arange(6) % 3 == Y[:, None], 0.9, 0.05)
    boxes = pd.DataFrame(np.where(chosen, options, None), columns=options)
    cells = pd.DataFrame({"drinks": [", ".join(options[row]) for row in chosen], "n": OPENED})
    for frame in (boxes, cells, pd.DataFrame(np.where(chosen, 1, np.nan))):
        encoder = TableEncoder().fit(frame)
        order = np.argsort(options) if frame is cells else np.arange(6)
        assert_array_equal(encoder.transform(frame) > 0, chosen[:, order])
        assert_array_equal(encoder.transform(frame[:1]) > 0, chosen[:1, order])


@pytest.mark.parametrize("separator", [";#", "\r\n", ","])
@pytest.mark.parametrize("options", ["abcdefghi", "123456789"])
def test_options_are_found_with_any_separator_and_as_numbers(separator, options):
    rng = np.random.default_rng(0)
    chosen = rng.random((300, 9)) < np.where(np.arange(9) % 3 == Y[:, None], 0.9, 0.05)
    frame = pd.DataFrame({"q": [separator.join(np.array([*options])[row]) for row in chosen]})
    frame["n"] = OPENED
    assert_array_equal(TableEncoder().fit_transform(frame)[:, :9] > 0, chosen)


def test_the_interval_between_two_times_of_day_may_pass_midnight():
    rng = np.random.default_rng(0)
    start = rng.integers(1440, size=300)
    lengths = rng.normal(np.array([20, 200, 500])[Y], 8).astype(int)
    end = (start + lengths) % 1440
    frame = X[["fee"]].assign(
        start=[f"{m // 60:02}:{m % 60:02}" for m in start],
        end=[f"{m // 60:02}:{m % 60:02}" for m in end],
    )
    encoded = TableEncoder().set_output(transform="pandas").fit(frame).transform(frame)
    assert np.corrcoef(encoded["end_since_start"], lengths)[0, 1] > 0.99
    assert adjusted_rand_score(Y, fit(frame, 3).labels_) > 0.95


def test_days_of_eight_digits_make_a_table_with_their_interval():
    rng = np.random.default_rng(0)
    ends = days(OPENED), days(OPENED + 40 * Y + rng.integers(5, size=300))
    frame = pd.DataFrame({i: end.strftime("%Y%m%d").astype(int) for i, end in enumerate(ends)})
    assert adjusted_rand_score(Y, fit(frame, 3).labels_) > 0.95


def test_places_are_no_lists_of_options():
    places = np.array([f"{town}, {land}" for land in ("Peru", "Mali") for town in "ABC"])
    frame = X.assign(place=places[2 * Y + RNG.integers(2, size=300)])
    assert "place_a, peru" in TableEncoder().fit(frame).get_feature_names_out()


def test_the_day_is_a_circle():
    minutes = (RNG.normal(np.array([0, 480, 960])[Y], 40) % 1440).astype(int)
    frame = X[["fee"]].assign(start=[f"{m // 60:02}:{m % 60:02}" for m in minutes])
    assert adjusted_rand_score(Y, fit(frame, 3).labels_) > 0.95


def test_ratings_in_an_array_are_a_table():
    ratings = RNG.normal(np.where(Y[:, None], 4.3, 1.7), 0.6, (300, 3)).round().clip(1, 5)
    assert adjusted_rand_score(Y > 0, fit(ratings).labels_) > 0.95


def test_a_model_of_numbers_gives_its_predictions_in_torch_and_onnx(tmp_path):
    frame = X.assign(flag=(Y == 1) ^ (RNG.random(300) < 0.1)).astype(float)
    frame.loc[::7, "sessions"], frame.loc[::11, "fee"] = -9999, np.nan
    model, new = fit(frame, 3), frame.copy()
    new.loc[0], new.loc[1, "flag"], new.loc[2, "height"] = np.nan, 2, 9999.9
    module, rows = model.to_torch(), new.to_numpy(np.float32)
    batch = ({0: torch.export.Dim.DYNAMIC},)
    torch.onnx.export(
        module, (torch.tensor(rows[:5]),), tmp_path / "m.onnx", dynamic_shapes=batch, verbose=False
    )
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    served = session.run(None, {session.get_inputs()[0].name: rows})[0]
    for outputs in (module(torch.tensor(rows)).detach().numpy(), served):
        assert_allclose(np.exp(outputs), model.predict_proba(new), atol=1e-3)


FORMS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "objects": pd.DataFrame.to_numpy,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("has_text", [False, True])
@pytest.mark.filterwarnings("ignore:Column .* read as missing")
def test_no_private_cell_is_stored(form, has_text, tmp_path):
    ids, phones = 77_135_246 + np.arange(300), RNG.integers(10**9, 2 * 10**9, 300)
    frame = X.assign(id=ids, phone=phones.astype(str), secret=np.array(["zq1", "zq2", "zq3"])[Y])
    frame = frame.astype({"fee": str}).assign(
        card=np.where(X.index == 5, 4111111111111111, X.height)
    )
    frame.loc[3, ["fee", "phone"]] = "zq@mail.example"
    if has_text:
        frame = frame[["id", "phone", "secret"]].assign(body=tickets(300)[0])
    secret = list(frame).index("secret") if form is FORMS["objects"] else "secret"
    model = fit(form(frame), 3, column_kinds={secret: "ignore"}).update(form(frame))
    model.save(tmp_path / "model")
    numbers = [ids[0], ids[-1], phones.min(), phones.max(), 4111111111111111]
    markers = [b"zq@", b"zq1", b"zq2", *(str(number).encode() for number in numbers)]
    markers += [np.array(number, order).tobytes() for number in numbers for order in ("<f8", ">f8")]
    for stored in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert [marker for marker in markers if marker in stored] == []
