"""A model of a table with dates and private cells. Run under a release, with its folder."""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from aetlearn import DisCoderClusterer

MARKERS = [b"zq@mail.example", b"77000299", np.float64(77_000_299).tobytes()]


def orders(month):
    rng, y = np.random.default_rng(month), np.arange(300) % 3
    days = 30 * month + np.cumsum([rng.integers(30, size=300), rng.integers(1, 5, 300)], axis=0)
    ordered, shipped = np.datetime64("2024-01-01") + days.astype("m8[D]")
    columns = {
        "id": 77_000_000 + np.arange(300),
        "weight": rng.normal(20 + 15 * y, 2).round(1),
        "items": rng.poisson(10 + 40 * (y == 1)),
        "price": ["zq@mail.example", *rng.normal(50 + 90 * (y == 2), 9)[1:].round(2).astype(str)],
    }
    return pd.DataFrame(columns).assign(ordered=ordered, shipped=shipped)


if __name__ == "__main__":
    folder = Path(sys.argv[1], "orders")
    folder.mkdir()
    model = DisCoderClusterer(3, random_state=0).fit(orders(0))
    model.save(folder / "model.safetensors")
    joblib.dump(model, folder / "model.joblib")
