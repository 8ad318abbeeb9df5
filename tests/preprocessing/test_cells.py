"""Times, months, amounts and codes as other programs write them."""

from datetime import time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aetlearn._modalities.tables import cells
from aetlearn._modalities.tables.columns import Column, read_as_fitted, read_columns


def read(values, kind=None):
    return read_columns(pd.DataFrame({"x": values}), kind and {"x": kind})[0]


def seconds(*moments):
    return np.array(moments, "M8[s]").astype(float)


@pytest.mark.parametrize(
    "cell",
    [
        "2025-06-30 04:00 PST",
        "2025-06-30 7:00 AM EST",
        "Mon Jun 30 14:00:00 CEST 2025",
        "2025/06/30 5:30:00 PM GMT+5:30",
        "2025-06-30 09:00 UTC-3",
        "2025-06-30 08:30 UTC\u22123:30",
        "2025-06-30 08:00:00 -0400 EDT",
        "2025-06-30 14:00:00+02",
        "2025-06-30 14:00:00.000 Europe/Berlin",
        "30 June 2025 8:00 AM America/New_York",
        "2025-06-30 14:00:00+02:00 Europe/Berlin",
        "2025-06-30T14:00:00+02:00[Europe/Rome]",
        "Mon Jun 30 2025 14:00:00 GMT+0200 (Central European Summer Time)",
    ],
)
def test_a_date_with_a_zone_is_that_moment(cell):
    column = read([cell, "2025-07-01 00:00 UTC"])
    assert_array_equal(column.values, seconds("2025-06-30T12", "2025-07-01"))


@pytest.mark.parametrize(
    ("values", "hours"),
    [
        (["10:00 PST", "10:00 EST", "10:00 CST", "9:30 pm EDT"], [18, 15, 16, 1.5]),
        (["10:00 ET", "10:00 PT"], [15, 18]),
        (["10:00Z", "02:00 GMT+5:30", "10:00 -0300"], [10, 20.5, 13]),
        ([time(9, tzinfo=timezone(timedelta(hours=h))) for h in (2, -5)], [7, 14]),
    ],
)
def test_a_time_of_day_with_a_zone_is_that_of_utc(values, hours):
    column = read(values)
    assert_array_equal(column.values / 3600, hours)
    assert column.notation.unit in cells.CLOCK_UNITS


@pytest.mark.parametrize("day", ["", "2025-06-30 "])
@pytest.mark.parametrize("zone", ["IST", "CST", "ET", "XYST"])
def test_an_ambiguous_zone_is_named_where_it_matters(day, zone):
    assert np.diff(read([f"{day}10:00 {zone}", f"{day}11:00 {zone}"]).values) == 3600
    with pytest.raises(ValueError, match=f"Column 'x' of X .* {zone}, whose offset"):
        read([f"{day}10:00 {zone}", f"{day}11:00 UTC"])


def test_iso_durations_are_seconds_and_no_times_of_day():
    column = read(["PT45S", "PT1H2M", "P1DT0,5S", "P2W", "-PT3M", "P0D", "P1M"])
    assert_allclose(column.values, [45, 3720, 86400.5, 1209600, -180, 0, 2629746])
    assert column.notation.unit not in cells.CLOCK_UNITS


@pytest.mark.parametrize(
    "values",
    [
        ["1h 2m 3s", "45s", "5m", "1d 0h", "-3m"],
        ["1h2m3s", "45s", "5m0s", "24h0m0s", "-3m0s"],
        ["1 hour, 2 minutes, 3 seconds", "45 seconds", "5 min", "1 day", "-3 mins"],
        ["01:02:03", "00:00:45", "00:05:00", "1.00:00:00", "-00:03:00"],
    ],
)
def test_durations_in_parts_are_seconds(values):
    column = read(values)
    assert_array_equal(column.values, [3723, 45, 300, 86400, -180])
    assert read_as_fitted(np.array(values[2:3], object), column).values == 300


def test_m_is_months_after_years_and_otherwise_minutes():
    assert_array_equal(read(["2y 6m", "1d 6m"]).values, read(["P2Y6M", "P1DT6M"]).values)


@pytest.mark.parametrize(
    ("others", "meant"), [(["2y 6m", "1y 1m"], "P6M"), (["2y 45d", "3h 5m"], "PT6M")]
)
def test_a_lone_m_is_read_by_the_other_cells_of_the_fit(others, meant):
    expected = read([meant, "P1D"]).values[0]
    assert read([*others, "6m"]).values[-1] == expected
    assert read_as_fitted(np.array(["6m"], object), read(others)).values == expected


def test_a_lone_m_beside_both_months_and_minutes_is_not_guessed():
    with pytest.raises(ValueError, match="'6m', which may be months or minutes"):
        read(["2y 6m", "1h 1m", "6m"])
    with pytest.warns(UserWarning, match="row 0 has '6m'"):
        new = read_as_fitted(np.array(["6m"], object), read(["2y 6m", "1h 1m"]))
    assert new.is_missing.all()


def test_a_minus_belongs_to_the_days_alone_only_in_pythons_notation():
    assert_array_equal(read(["-1.02:00:00", "-1 day, 2:00:00"]).values / 3600, [-26, -22])


def test_a_fit_that_took_day_numbers_as_seconds_still_does():
    fitted = Column("x", "date", np.empty(0), usual_range=(2.024e7, 2.025e7), is_declared=True)
    assert read_as_fitted(np.array([20241207]), fitted).values == 20241207


def test_a_mistyped_number_makes_no_list_of_options():
    with pytest.warns(UserWarning, match="'1,2,5'"):
        assert read([f"{whole},5" for whole in range(30)] + ["1,2,5"]).kind == "number"


def test_one_part_alone_is_a_number_in_its_unit():
    assert_array_equal(read(["5 m", "12 m", "7.5 m"]).values, [5, 12, 7.5])


@pytest.mark.parametrize(
    "cell", ["30-JUN-25 02.05.00.000000 PM", "30/06/2025 14h05", "30.06.2025 14:05 Uhr"]
)
def test_other_spellings_of_the_time_in_a_date(cell):
    assert read([cell, "2025-07-01"]).values[0] == seconds("2025-06-30T14:05")


@pytest.mark.parametrize("dtype", [int, float, str])
def test_days_of_eight_digits_are_dates(dtype):
    days = pd.date_range("2024-12-20", periods=20)
    numbers = days.strftime("%Y%m%d").astype(int).astype(dtype)
    column = read(numbers)
    assert_array_equal(column.values, seconds(*days))
    for new in (numbers[:1], days[:1].strftime("%Y-%m-%d")):
        assert read_as_fitted(new.to_numpy(), column).values == seconds(days[0])
    assert read(numbers[:2], "date").values[0] == seconds(days[0])
    assert read(numbers, "number").values[0] == 20241220


def test_other_numbers_of_eight_digits_are_no_dates():
    assert read(np.repeat(np.arange(20241220, 20241240), 2)).kind == "number"
    assert np.isnan(read([*range(20241201, 20241221), 0, 99991231]).values[-2:]).all()


def test_a_month_with_two_digits_of_its_year():
    column = read(["Mar-19", "Sept-07", "DEC-58", "June '24"])
    assert_array_equal(column.values, seconds("2019-03", "2007-09", "1958-12", "2024-06"))
    with pytest.raises(ValueError, match=r"Column 'x' of X .* a day or a year"):
        read(pd.date_range("2025-03-01", periods=50).strftime("%b-%d"))


@pytest.mark.parametrize(
    "values",
    [
        [" $-   ", " $1,250.50 ", " $(3.00)"],
        ["£ -", "£ 1,250.50", "-£ 3.00"],
        [" -   € ", " 1.250,50 € ", "-3,00 € "],
        [" -   ", " 1,250.50 ", " (3.00)"],
        ["CHF -", "CHF 1'250.50", "CHF -3.00"],
    ],
)
def test_the_dash_of_the_accounting_format_is_zero(values):
    assert_array_equal(read(values).values, [0, 1250.5, -3])


@pytest.mark.parametrize(
    "values",
    [
        ["3.4.10", "3.4.11", "4.1.12"],
        ["10.11.12", "10.12.14", "11.10.10"],
        ["1.13.10", "14.2.11", "2.0.1"],
        ["6.1.7601", "6.3.9600"],
        ["09:00-10:00", "10:00-11:00"],
        ["P1", "P2", "PT"],
        ["1H24", "2H24", "1H25"],
    ],
)
def test_what_resembles_a_date_or_a_time_stays_a_category(values):
    assert read(values * 5).kind == "category"


def test_short_dates_with_dots_stay_dates():
    assert read(["03.04.10", "12.11.10"]).values[0] == seconds("2010-04-03")
    assert read([f"{day}.4.10" for day in range(3, 20)]).values[0] == seconds("2010-04-03")
    assert read(["3.4.10", "4.4.10"], "date").values[0] == seconds("2010-04-03")
    assert_array_equal(read(["1.250.300", "2.100.500"]).values, [1250300, 2100500])


@pytest.mark.parametrize("number", [float, np.float32, Decimal])
@pytest.mark.parametrize("missing", [None, pd.NA, "n/a"])
def test_numbers_among_objects_keep_their_values(number, missing):
    values = [*map(number, (1.125 + np.arange(25)).tolist()), 7, missing]
    column = read(pd.Series(values, dtype=object))
    assert_array_equal(column.values, [*1.125 + np.arange(25), 7, np.nan])


@pytest.mark.parametrize(
    ("parse", "values"),
    [
        (cells.as_numbers, ["10:00 ist", "10:00 est", "10:00", "pt1m", "$ -", "1,5"]),
        (cells.as_dates, ["jan-15", "1 jan 15", "2.3.10", "2025-06-30 10:00 cst", "03/2024"]),
    ],
)
def test_a_cell_reads_alone_as_among_others(parse, values):
    notation = cells.Notation(unit="hm", day_first=True)
    assert_array_equal(parse(values, notation), [parse([cell], notation)[0] for cell in values])
