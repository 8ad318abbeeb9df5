"""
From a raw table to its report
==============================

A customer table as it comes out of a spreadsheet: an id, amounts with separators, dates as text,
categories in several spellings, gaps, and columns that have nothing to do with the segments. The
example makes one up: set ``customers`` to ``pd.read_csv`` of your own. It needs the ``report``
extra.
"""

# sphinx_gallery_capture_repr = ("_repr_html_",)
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters

rng, n_rows = np.random.default_rng(0), 1200
segment = rng.choice(4, n_rows, p=[0.4, 0.3, 0.2, 0.1])
ages = rng.normal(np.array([24, 41, 62, 45])[segment], 6).round()
amounts = np.exp(rng.normal(np.array([4, 6.2, 3.5, 8.5])[segment], 0.6))
days = rng.normal(np.array([300, 800, 1600, 1100])[segment], 150).round()
usual_plans = np.array(["Free", "Plus", "Free", "Pro"])[segment]
other_plans = rng.choice(["free", "PLUS", "pro "], n_rows)
customers = pd.DataFrame(
    {
        "customer": 50_000 + np.arange(n_rows),
        "age": np.where(rng.random(n_rows) < 0.1, -9999, ages),
        "spend": [f"${amount:,.2f}" if rng.random() < 0.95 else "-" for amount in amounts],
        "orders": rng.poisson(np.array([4, 22, 2, 45])[segment]),
        "joined": (pd.Timestamp("2026-01-01") - pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
        "plan": np.where(rng.random(n_rows) < 0.8, usual_plans, other_plans),
        "region": rng.choice(["north", "south", "east", "west"], n_rows),
        "newsletter": rng.random(n_rows) < 0.5,
    }
)
print(customers.head().to_string())

# %%
# Fit, and check how the columns were read. ``column_kinds={"name": "ignore"}`` would correct one.

model = DisCoderClusterer("auto", random_state=0).fit(customers)
print(model.column_kinds_)
print("Read as gaps:", model.missing_codes_)

_, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.barh(list(model.column_weights_), list(model.column_weights_.values()))
ax.set(xlabel="weight of the column")
ax.invert_yaxis()
plt.show()

# %%
# New rows are read by their columns' names, and may have gaps and new categories.

newcomer = {"age": None, "spend": "$5,100.00", "orders": 40, "joined": "2023-02-01", "plan": "Team"}
print(model.predict_proba(pd.DataFrame([newcomer])).round(2))

# %%
# The report describes each segment in the table's own values. ``to_html`` writes it to one file.

describe_clusters(model, customers, title="Customer segments")
