"""Frames as Arrow, joins and CSV readers leave them, and rows that are no frame."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import tickets
from numpy.testing import assert_array_equal

from aetlearn import DisCoderClusterer
from aetlearn._modalities.texts.strings import take_texts, texts_in
from aetlearn.preprocessing import TableEncoder, TextEncoder

TEXTS, GROUPS = tickets(60)
RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RNG.normal(8 * GROUPS, size=(2, 60)).T.round(2), columns=["width", "depth"])
TABLE = NUMBERS.assign(colour=np.array(["red", "tan", "blue"])[GROUPS])


def fit(X, **params):
    return DisCoderClusterer(3, max_epochs=0, random_state=0, **params).fit(X)


def dictionary(values):
    return pa.chunked_array([values]).dictionary_encode()


def test_the_nulls_of_a_dictionary_are_missing():
    texts = dictionary(["lost card", None, "late parcel"])
    assert texts_in(texts) == texts_in(pa.table({"t": texts})) == ["lost card", "", "late parcel"]
    with pytest.raises(ValueError, match=r"missing value .* row 1"):
        take_texts(texts)
    colours = [None, *TABLE.colour[1:]]
    assert_array_equal(
        TableEncoder().fit_transform(pa.table({**NUMBERS, "colour": dictionary(colours)})),
        TableEncoder().fit_transform(TABLE.assign(colour=pd.Categorical(colours))),
    )


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_ids_that_a_float_would_round_stay_apart(library):
    columns = {name: values.to_numpy() for name, values in NUMBERS.items()}
    ids = {"row": 2**60 + np.arange(60), "shop": 2**60 + GROUPS}
    milliseconds = np.random.default_rng(1).integers(10**6, size=60)
    nanoseconds = 1_700_000_000_001_000_000 + 10**15 * GROUPS + 10**6 * milliseconds
    model = fit(library(columns | ids | {"seen": nanoseconds}))
    kinds = [model.column_kinds_[name] for name in ("row", "shop", "seen")]
    assert kinds == ["ignore", "category", "number"] and model.column_weights_["shop"] > 0
    assert fit(library(columns | {"row": ids["row"]})).column_kinds_["row"] == "ignore"


def test_long_ids_are_known_after_a_reader_has_made_floats_of_them():
    frame = NUMBERS.assign(shop=10**17 * (1 + GROUPS) + 12345)
    encoder = TableEncoder().fit(frame)
    assert_array_equal(encoder.transform(frame.astype(float)), encoder.transform(frame))


@pytest.mark.parametrize("frame", [NUMBERS, TABLE, pd.DataFrame({"text": TEXTS})])
def test_a_record_batch_is_its_table(frame):
    batch, expected = pa.RecordBatch.from_pandas(frame), fit(frame).predict_proba(frame)
    assert_array_equal(fit(batch).predict_proba(batch), expected)
    assert_array_equal(fit(frame).predict_proba(batch), expected)


@pytest.mark.parametrize(
    "rename",
    [
        lambda frame: frame.rename(columns={"depth": "width"}),
        lambda frame: frame.set_axis([0] * frame.shape[1], axis=1),
        lambda frame: pa.table(frame).rename_columns({"depth": "width"}),
    ],
)
@pytest.mark.parametrize("frame", [NUMBERS, TABLE])
def test_columns_may_share_a_name(frame, rename):
    expected = fit(frame).predict_proba(frame)
    assert_array_equal(fit(rename(frame)).predict_proba(rename(frame)), expected)


def test_a_repeated_name_leaves_the_other_names():
    joined = pd.concat([TABLE, pd.DataFrame(np.zeros((60, 2)), columns=["key"] * 2)], axis=1)
    assert_array_equal(fit(TABLE).predict_proba(joined), fit(TABLE).predict_proba(TABLE))
    assert fit(joined, column_kinds={"colour": "ignore"}).column_weights_["colour"] == 0


@pytest.mark.parametrize("columns", [["width", "depth"], ["width", "colour"], ["colour", "width"]])
@pytest.mark.parametrize(
    ("written", "decimal", "read"),
    [(";", ",", ","), (";", ".", ","), ("\t", ".", ","), (",", ".", ";")],
)
def test_two_columns_read_with_the_wrong_separator(columns, written, decimal, read):
    text = TABLE[columns].to_csv(index=False, sep=written, decimal=decimal, float_format="%.2f")
    with pytest.raises(ValueError, match="as its separator") as caught:
        fit(pd.read_csv(io.StringIO(text), sep=read))
    assert repr(written) in str(caught.value)


@pytest.mark.parametrize("title", ["Stock\n", "Stock,\n,\n", "sep=,\n"])
def test_a_title_above_two_columns(title):
    text = title + TABLE[["width", "colour"]].to_csv(index=False)
    with pytest.raises(ValueError, match="looks like a title"):
        fit(pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize("name", ["subject; body", "subject, body"])
def test_a_name_may_hold_a_separator(name):
    assert fit(pd.DataFrame({name: [f"{text}, thanks" for text in TEXTS]})).n_clusters_ == 3


TWO_TEXTS = pd.DataFrame({"subject": TEXTS, "body": TEXTS[3:] + TEXTS[:3]})


@pytest.mark.parametrize(
    ("frame", "estimator"),
    [
        *((frame, DisCoderClusterer(3, max_epochs=0)) for frame in (NUMBERS, TABLE, TWO_TEXTS)),
        (TABLE, TableEncoder()),
        (TWO_TEXTS, TextEncoder()),
    ],
)
def test_new_rows_that_are_no_frame_say_what_to_pass(frame, estimator):
    transform, records = estimator.fit(frame).transform, frame.to_dict("records")
    with pytest.raises(TypeError, match=r"DataFrame\(X\)"):
        transform(records)
    with pytest.raises(TypeError, match=r"DataFrame\(\[X\]\)"):
        transform(records[7])
    with pytest.raises(ValueError, match=r"X\.iloc\[\[7\]\]"):
        transform(frame.iloc[7])


TOKENS = [text.split()[row % 2 :] for row, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    "container", [list, pd.Series, pl.Series, pa.array, lambda rows: pa.table({"t": rows})]
)
def test_lists_of_words_are_their_texts(container):
    texts = list(map(" ".join, TOKENS))
    expected = fit(texts).predict_proba(texts)
    model = fit(container(TOKENS))
    assert_array_equal(model.predict_proba(container(TOKENS)), expected)
    assert_array_equal(model.predict_proba(container(TOKENS[:1])), model.predict_proba(texts[:1]))


def test_lists_of_words_count_in_a_table():
    assert TableEncoder().fit(TABLE.assign(words=TOKENS)).column_weights_["words"] > 0
