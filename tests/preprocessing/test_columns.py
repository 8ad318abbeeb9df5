from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pytest

from aetlearn._modalities.tables.columns import read_columns

NAN = np.nan


def read(values, name="x", kind=None):
    return read_columns(pd.DataFrame({name: values}), kind and {name: kind})[0]


def seconds(*days):
    return np.array(days, "M8[s]").astype(float)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_each_library_gives_the_same_columns(library):
    rng, n = np.random.default_rng(0), 60
    data = {
        "row": list(range(n)),
        "key": [f"K{i}" for i in range(n)],
        "amount": [None, *rng.normal(size=n - 1).tolist()],
        "count": [None, *rng.poisson(3, n - 1).tolist()],
        "plan": [None, "b", "a"] * 20,
        "flag": [None, True, False] * 20,
        "day": [None, date(2024, 1, 2), date(2024, 3, 4)] * 20,
        "note": [f"parcel number {i} came late" for i in range(n)],
        "same": ["x"] * n,
        "empty": [None] * n,
    }
    module = pytest.importorskip(library)
    frame = module.table(data) if library == "pyarrow" else module.DataFrame(data)
    columns = {column.name: column for column in read_columns(frame)}
    assert {name: column.kind for name, column in columns.items()} == {
        **dict.fromkeys(["row", "key", "same", "empty"], "ignore"),
        **dict.fromkeys(["amount", "count"], "number"),
        **dict.fromkeys(["plan", "flag"], "category"),
        "day": "date",
        "note": "text",
    }
    np.testing.assert_array_equal(columns["count"].values, np.array(data["count"], float))
    np.testing.assert_array_equal(columns["day"].values[:2], [NAN, *seconds("2024-01-02")])
    assert columns["plan"].values[:3].tolist() == columns["flag"].values[:3].tolist() == [-1, 1, 0]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.50", "n/a", "-", " 7 ", "1e3"], [1234.5, NAN, NAN, 7, 1000]),
        (["1.234,50", "0,5", "1\u00a0000,25"], [1234.5, 0.5, 1000.25]),
        (["12 %", "7.5%", "\u22123%"], [12, 7.5, -3]),
        (["$1,200", "($35)", "-$4", "$5-"], [1200, -35, -4, -5]),
        (["12,34,567", "1'000", "12"], [1234567, 1000, 12]),
        ([1.5, "?", 2, None], [1.5, NAN, 2, NAN]),
        (["1.250 €", "987 €"], [1250, 987]),
        (["<0.5", "> 100", '="3"', "#NUM!"], [0.5, 100, 3, NAN]),
        (["1 minute", "45 minutes"], [1, 45]),
        (["80 m²", "120.5 m²"], [80, 120.5]),
        (["Rs. 1,200", "Rs. 35"], [1200, 35]),
        (["12:30 AM", "1:05 pm"], [1800, 47100]),
        ([time(0, 30), time(13, 5, 1)], [1800, 47101]),
        (["2 days 00:00:05", timedelta(seconds=-1)], [172805, -1]),
    ],
)
def test_numbers_kept_as_text(cells, numbers):
    column = read(cells)
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values, numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-03-25T00:00:00Z"],
        ["01/02/2024", "25/03/2024"],
        ["2/1/24", "3/25/24 12:00 AM"],
        ["01.02.2024", "25.03.2024"],
        ["1 Feb 2024", "March 25, 2024"],
        ["2024-02-01 00:00:00 UTC", "Mon, 25 Mar 2024 05:30:00 +0530"],
        ["Wed Jan 31 20:30:00 -0330 2024", "Monday, March 25th, 2024 at 12:00AM"],
        ["2024年2月1日", "25MAR2024"],
        ["02/2024", "25/Mar/2024:00:00:00.000 +0000"],
        ["2024:02:01 00:00:00", "2024:03:25 00:00:00"],
        pd.to_datetime(["2024-02-01 01:00", "2024-03-25 01:00"]).tz_localize("Europe/Paris"),
    ],
)
def test_dates_in_any_spelling(cells):
    column = read(cells)
    assert column.kind == "date"
    np.testing.assert_array_equal(column.values, seconds("2024-02-01", "2024-03-25"))


@pytest.mark.parametrize("cells", [["2023Q4", "2024Q2"], ["Q4 2023", "2024-Q2"]])
def test_a_quarter_is_its_first_day(cells):
    np.testing.assert_array_equal(read(cells).values, seconds("2023-10-01", "2024-04-01"))


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        ["1,234", "987"],
        ["1.234", "987"],
        ["1.5", "2,5"],
        ["13/1/24", "1/13/24"],
        [*map(str, range(900, 930)), "1.2k"],
        [f"{i} {unit}" for i in range(20) for unit in ("kg", "g")],
        [cell for i in range(1, 20) for cell in (f"{i}%", str(i / 100))],
        [*range(900, 930), *(np.arange(1001, 1031) / 1000)],  # as pandas reads 1.001
    ],
)
def test_an_ambiguous_column_is_named(cells):
    with pytest.raises(ValueError, match="Column 'x' of X"):
        read(cells)
    assert read(cells, kind="ignore").kind == "ignore"


def test_a_stray_word_among_numbers_is_missing_and_named():
    with pytest.warns(UserWarning, match="Column 'x'.* row 30 has 'see note'"):
        column = read([*map(str, np.arange(30) / 4), "see note"])
    assert column.is_missing.tolist() == [False] * 30 + [True]


def test_a_word_that_stands_for_many_missing_values_leaves_the_numbers():
    with pytest.warns(UserWarning, match="'refused'. Such cells, 30 in all"):
        column = read([*map(str, np.arange(30) / 4), *["refused"] * 30])
    np.testing.assert_array_equal(column.values, [*np.arange(30) / 4, *[NAN] * 30])


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}{seat}" for row in range(1, 20) for seat in "ABCD"],
        ["6 months", "1 year", "2 years"],
        ["18-24", "25-34", "65+"],
        ["2019/20", "2020/21"],
    ],
)
def test_labels_with_digits_stay_categories(cells):
    assert read(cells * 5).kind == "category"


def test_the_spellings_of_a_flag_are_one():
    assert read(["Yes", "Y", "TRUE", "no", "0", "N/A"]).values.tolist() == [1, 1, 1, 0, 0, -1]


def test_case_and_spaces_do_not_make_levels():
    column = read(["Basic", "BASIC", "basic ", "Basic", "Pro", " ", "N/A", "none"])
    assert column.levels == ["Basic", "none", "Pro"]
    assert column.values.tolist() == [0, 0, 0, 0, 2, -1, -1, 1]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([18, 40, 90, 999, -9999], (-9999, 999)),
        ([1, 2, 5, 98, 99], (98, 99)),
        ([0.5, 80_000, -999], (-999,)),
        ([1.7e9, 1.71e9, 0], (0,)),
        ([1, 2, np.inf], (np.inf,)),
        (["2020-01-05", "2024-01-01", "1900-01-01"], ("1900-01-01",)),
        ([9, 19, 99], ()),
        ([0, 250, 999], ()),
        ([0, 0, 999], ()),
        ([1, 2, 5000], ()),
    ],
)
def test_customary_codes_far_from_the_rest_are_missing(values, codes):
    column = read(values)
    assert column.missing_codes == codes
    assert column.is_missing.sum() == len(codes)


def test_codes_are_no_quantities():
    assert read([3, 7, 12] * 9, "store_id").kind == "category"
    assert read([3, 7, 12] * 9, "paid").kind == "number"
    assert read([3, 7, 12] * 9, "lines_of_code").kind == "number"
    assert read(np.arange(2, 60) ** 3, "source code").kind == "number"
    assert read([200, 404, 500] * 9, "statusCode").kind == "category"
    assert read(["01067", "80331"] * 9).kind == "category"
    assert read(np.random.default_rng(0).integers(10**6, size=200)).kind == "number"


def test_wrong_overrides_are_named():
    with pytest.raises(ValueError, match="'y', which is no column"):
        read_columns(pd.DataFrame({"x": [1, 2]}), {"y": "number"})
    with pytest.raises(ValueError, match="must be one of"):
        read([1, 2], kind="float")
    with pytest.raises(ValueError, match="holds no numbers"):
        read(["a", "b"], kind="number")
