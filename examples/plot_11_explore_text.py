"""
From support tickets to a report
================================

Nobody has said how many topics these tickets have. The clusterer finds the number, and the report
says what each topic is about. So that the example needs no download, it makes the tickets up from
a few phrases: set ``tickets`` to a list of your own strings. It needs the ``report`` extra.
"""

# sphinx_gallery_capture_repr = ("_repr_html_",)
from pathlib import Path
from tempfile import mkdtemp

import matplotlib.pyplot as plt
import numpy as np

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters
from aetlearn.plotting import DendrogramDisplay

TOPICS = [
    "the parcel is late|my order has not arrived|the tracking number is unknown|"
    "the courier never rang|the delivery date keeps moving|the parcel went to a wrong address",
    "the box was crushed|my order arrived broken|the screen has a crack|there are deep scratches|"
    "the parcel was soaked|the lid is bent and a part is missing",
    "my credit card was charged twice|the invoice has a wrong total|the payment was declined|"
    "the discount code was ignored|my bank shows an extra fee|the invoice lacks the sales tax",
    "I am waiting for a refund|the return label will not print|I sent the item back|"
    "my bank shows no refund|the return was accepted weeks ago|I would take store credit",
    "I forgot my password|the reset link has expired|my account is locked|the login code never "
    "comes|the app rejects my email address|the login page says my password is wrong",
    "the app crashes at start|the latest update is slow|the screen freezes|it drains my battery|"
    "notifications have stopped|I reinstalled the app on my phone",
]
OPENINGS = ["Hello,", "Good morning,", "Sorry to write again, but", "Dear team,"]
ENDINGS = ["Can you help?", "Thanks in advance.", "This is urgent.", "Please call me."]

rng = np.random.default_rng(0)
tickets = []
for topic in rng.choice(TOPICS, 1500):
    complaints = ", and ".join(rng.choice(topic.split("|"), 3, replace=False))
    tickets.append(f"{rng.choice(OPENINGS)} {complaints}. {rng.choice(ENDINGS)}")

# %%
# Fit, and read the table.

model = DisCoderClusterer("auto", random_state=0).fit(tickets)
report = describe_clusters(model, tickets)
names = [", ".join(marks[:3]) for marks in report.table["marks"]]
print(report.table[["size", "stability", "nearest"]].assign(marks=names).to_string())

# %%
# Names show in the plots and in later reports. The tree shows which topics are alike, and
# ``merge`` cuts it, with no training.

model = model.rename({number: name for number, name in enumerate(names) if name})
DendrogramDisplay.from_estimator(model)
plt.show()

coarse = model.merge((model.n_clusters_ + 1) // 2)
for marks in describe_clusters(coarse, tickets).table["marks"]:
    print(", ".join(marks))

# %%
# The report is one file to search and to send on, and a notebook shows it in place.

path = Path(mkdtemp(), "tickets.html")
report.to_html(path)
print(f"Open {path}")
report  # noqa: B018
