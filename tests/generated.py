"""Small tables and texts whose groups are known."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

TOPICS = [
    ["invoice", "refund", "payment", "charge", "receipt", "billing", "fee", "bank", "price"],
    ["parcel", "courier", "delivery", "tracking", "warehouse", "shipment", "van", "depot", "box"],
    ["password", "login", "username", "browser", "reset", "token", "session", "lockout", "email"],
]


def tickets(n_rows=150, topics=TOPICS, seed=0, separator=" "):
    """Texts of five words each, and their topics."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % len(topics)
    return [separator.join(rng.choice(topics[k], 5, replace=False)) for k in y], y


def customers(n_rows=300, seed=0):
    """A frame with a column of each kind, three of them noise, and its three segments."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    days = rng.normal(np.array([300, 900, 1500])[y], 120).round()
    frame = pd.DataFrame(
        {
            "customer": 1000 + np.arange(n_rows),
            "age": rng.normal(np.array([25, 60, 42])[y], 4).round(),
            "spend": np.exp(rng.normal(np.array([4, 6.5, 9])[y], 0.5)).round(2),
            "joined": pd.Timestamp("2026-01-01") - pd.to_timedelta(days, "D"),
            "plan": np.array(["Basic", "Plus", "Pro"])[(y + (rng.random(n_rows) < 0.1)) % 3],
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "newsletter": rng.random(n_rows) < 0.5,
            "country": "NL",
        }
    )
    frame.loc[rng.random(n_rows) < 0.1, "age"] = np.nan
    return frame, y


def groups_of_each_kind(kind, n_groups, n_rows=200):
    """Rows of up to four plain groups in turn, the groups, and parameters for a quick fit."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_groups
    vectors = 10 * np.eye(4)[y] + rng.standard_normal((n_rows, 4))
    if kind == "vectors":
        return vectors, y, {}
    if kind == "table":
        frame = pd.DataFrame(
            {"a": vectors[:, 0] - vectors[:, 1], "b": vectors[:, 2] - vectors[:, 3]}
        )
        return frame.assign(plan=np.array(["Basic", "Plus", "Pro", "Team"])[y]), y, {}
    if kind == "images":
        down, right = np.mgrid[:12, :12]
        stripes = np.array([down, right, down + right, down - right]) % 6 < 3
        images = stripes[y] + 0.15 * rng.standard_normal((n_rows, 12, 12))
        return images.astype(np.float32), y, {"max_epochs": 4}
    travel = ["flight", "hotel", "luggage", "visa", "airport", "booking", "seat", "taxi", "tour"]
    texts, y = tickets(n_rows, [*TOPICS, travel][:n_groups])
    rows = texts if kind == "texts" else TfidfVectorizer().fit_transform(texts)
    return rows, y, {"max_epochs": 20}
