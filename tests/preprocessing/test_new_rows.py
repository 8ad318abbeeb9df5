import numpy as np
import pandas as pd
import pytest

from aetlearn._modalities.intake import Intake

INTAKE = Intake("Model", images_only=False)
RNG, GROUPS = np.random.default_rng(0), np.arange(120) % 2
SIZES = 5 * GROUPS + RNG.normal(size=120)
AMOUNTS = (2000 * GROUPS + RNG.normal(900, 200, 120)).round(1)
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(500 * GROUPS + RNG.integers(60, size=120), "D")
POSTCODES = np.where(GROUPS, "01067", "80331")


def fitted(values):
    frame = pd.DataFrame({"size": SIZES, "last_seen": values})
    source, spec = INTAKE.for_fit(frame, "auto", (16, 48))
    assert spec.reader.column_weights_["last_seen"] > 0
    return frame, source.array, spec


@pytest.mark.parametrize(
    ("at_fit", "later"),
    [
        (GROUPS > 0, GROUPS),
        (GROUPS, np.where(GROUPS, "yes", "no")),
        (GROUPS, (1.0 * GROUPS).astype(str)),
        (POSTCODES, POSTCODES.astype(int)),
        ([f"{x:,}" for x in AMOUNTS], [f"{x} €".replace(".", ",") for x in AMOUNTS]),
        (DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%b %d, %Y")),
    ],
)
def test_a_later_file_may_write_a_column_in_another_way(at_fit, later):
    frame, vectors, spec = fitted(at_fit)
    frame = frame.assign(last_seen=later).set_axis([" SIZE", "Last Seen"], axis=1)
    np.testing.assert_array_equal(INTAKE.for_predict(frame, spec).array, vectors)
    np.testing.assert_array_equal(INTAKE.for_update(frame, spec)[0].array, vectors)


@pytest.mark.parametrize(
    "numbers", [(DAYS - pd.Timestamp("1899-12-30")).days, DAYS.as_unit("ms").astype("int64")]
)
def test_numbers_in_place_of_dates_are_named(numbers):
    frame, _, spec = fitted(DAYS)
    with pytest.raises(ValueError, match="'last_seen' of X held dates"):
        INTAKE.for_predict(frame.assign(last_seen=numbers), spec)
