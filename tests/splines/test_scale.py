from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skwic.splines.scale import UnitScale, as_coordinates

STEPS = np.array([2, 0, 1, 4])
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS, "D")


@pytest.mark.parametrize(
    "x",
    [
        STEPS.astype(np.uint8),
        STEPS + 1_700_000_000_000_000_000,
        STEPS.astype(np.uint64) + np.uint64(2**63 + 5),
        pd.array(STEPS, "Int64"),
        STEPS.astype(object),
        DAYS,
        DAYS.to_period("D"),
        pd.Series(DAYS.tz_localize("Asia/Tokyo")),
        list(DAYS.tz_localize("Asia/Tokyo")),
        [date(2020, 1, 1 + step) for step in STEPS],
        STEPS.astype("datetime64[ns]"),
        [timedelta(hours=int(step)) for step in STEPS],
    ],
)
def test_every_kind_of_x_reaches_the_unit_interval(x):
    x = as_coordinates(x)
    assert_allclose(UnitScale.of(x)(x), STEPS / 4)


def test_months_count_their_days():
    x = np.array(["2021-01", "2021-02", "2021-03"], "datetime64[M]")
    assert_allclose(UnitScale.of(x)(x), [0, 31 / 59, 1])


def test_the_period_of_dates_is_a_duration():
    x = as_coordinates(DAYS)
    assert_allclose(UnitScale.of(x, timedelta(hours=48))(x), STEPS / 2)
    with pytest.raises(ValueError, match="must be a duration"):
        UnitScale.of(x, 2)
    with pytest.raises(ValueError, match="Use dates for both"):
        UnitScale.of(x)(STEPS)


@pytest.mark.parametrize(
    "x", [[1, np.nan], [1, np.inf], [1, None], ["a"], pd.to_datetime([None])]
)
def test_missing_values_and_text_are_refused(x):
    with pytest.raises(ValueError, match=r"^x (holds|must hold)"):
        as_coordinates(x)


def test_complex_numbers_are_refused():
    with pytest.raises(ValueError, match="Complex"):
        as_coordinates(STEPS + 1j)
