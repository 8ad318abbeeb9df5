"""
Two months of tickets
=====================

In January we cluster the support tickets, correct the result and name the topics. In February the
saved model follows the new tickets: the topics keep their numbers and names, and a new one shows
up. So that the example needs no download, it makes the tickets up from a few phrases.
"""

from pathlib import Path
from tempfile import mkdtemp

import matplotlib.pyplot as plt
import numpy as np

import aetlearn
from aetlearn import DisCoderClusterer

TOPICS = {
    "late": "parcel is late|order has not arrived|tracking number is unknown|courier never rang|"
    "delivery date keeps moving",
    "broken": "parcel was crushed|order arrived broken|screen has a crack|lid is bent|"
    "box was soaked",
    "fees": "card was charged twice|invoice has a wrong total|bank shows an extra fee|"
    "discount was ignored|payment was declined",
    "login": "password is rejected|reset link has expired|account is locked|login code never comes|"
    "email address is refused",
    "vouchers": "voucher will not scan|gift balance vanished|birthday coupon is invalid|"
    "loyalty points are missing|bonus was cancelled",
}
rng = np.random.default_rng(0)


def month(topics, n_tickets=600):
    truth = rng.choice(topics, n_tickets)
    complaints = (rng.choice(TOPICS[topic].split("|"), 3, replace=False) for topic in truth)
    return ["My " + ", and my ".join(three) for three in complaints], truth


def show(model):
    rows = zip(model.cluster_names_, model.cluster_sizes_, model.top_words(n_words=4), strict=True)
    for number, (name, size, words) in enumerate(rows):
        print(f"{number}  {name:12} {size:4}  {', '.join(words)}")


# %%
# January. We know three tickets about fees, and guess that there are three topics.

january, truth = month(["late", "broken", "fees", "login"])
seeds = np.full(len(january), None)
seeds[np.flatnonzero(truth == "fees")[:3]] = "Fees"

model = DisCoderClusterer(3, random_state=0).fit(january, seeds=seeds)
show(model)

# %%
# The model asks about the pairs that it would learn most from. A colleague or a language model
# would answer. Here the topics that the tickets were made from do, and to them all trouble with a
# parcel is one matter.

pairs = model.suggest_pairs(january, 15)
print(*(january[row] for row in pairs[0]), sep="\n")

matters = np.where(np.isin(truth, ["late", "broken"]), "parcel", truth)
same = matters[pairs[:, 0]] == matters[pairs[:, 1]]
model.fit(january, seeds=seeds, must_link=pairs[same], cannot_link=pairs[~same])
show(model)

# %%
# On second thought, late and broken parcels go to different teams. We split that cluster, and name
# the topics after tickets that are plainly theirs.

model = model.split(model.predict(["My parcel is late"])[0], january)
examples = {"Late": "courier is late", "Broken": "lid is bent", "Login": "password is rejected"}
model = model.rename(dict(zip(model.predict(list(examples.values())), examples, strict=True)))
show(model)

path = Path(mkdtemp(), "topics.safetensors")
model.save(path)

# %%
# February. The update needs only the saved model and the new tickets.

february, _ = month(list(TOPICS))
updated = aetlearn.load(path).update(february)
show(updated)

# %%
# Since the numbers have kept their meaning, the months can be compared.

places = np.arange(updated.n_clusters_)
for offset, label, tickets in (-0.2, "January", january), (0.2, "February", february):
    counts = np.bincount(updated.predict(tickets), minlength=len(places))
    plt.bar(places + offset, counts, 0.4, label=label)
plt.xticks(places, updated.cluster_names_)
plt.ylabel("tickets")
plt.legend()
plt.show()
