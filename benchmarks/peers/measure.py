"""One fit of one method."""

import time

from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier

from aetlearn.metrics import clustering_accuracy

from ..report import peak_megabytes
from .tasks import TASKS


def measure(task_name, method, context):
    task = TASKS[task_name]
    (X, y, *held_out), model = task.load(context), task.methods[method](context)
    fit = model.fit_transform if task.features else model.fit if held_out else model.fit_predict
    with peak_megabytes("VmRSS") as peak:
        started = time.perf_counter()
        fitted = fit(X)
        seconds = time.perf_counter() - started
    get_reusable_executor().shutdown()  # or idle workers keep this process for five minutes
    if task.features:
        test = model.transform(held_out[0]), held_out[1]
        scores = {
            "accuracy": KNeighborsClassifier().fit(fitted, y).score(*test),
            "logistic": LogisticRegression().fit(fitted, y).score(*test),
        }
    else:
        pair = (held_out[1], model.predict(held_out[0])) if held_out else (y, fitted)
        scores = {
            "accuracy": clustering_accuracy(*pair),
            "NMI": normalized_mutual_info_score(*pair),
        }
    return {**scores, "seconds": seconds, "peak MB": peak[0]}
