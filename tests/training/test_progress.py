import io
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import quick_aet
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def shown(digits, monkeypatch):
    """What a call writes to a stream, if any fit counts as long."""

    def run(stream, call, quiet_seconds=0):
        with monkeypatch.context() as patch:
            patch.setattr("aetlearn._training.progress._QUIET_SECONDS", quiet_seconds)
            patch.setattr(sys, "stderr", stream)
            call(digits[0][:32])
        return stream.getvalue()

    return run


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_a_long_fit_shows_progress_to_someone_who_watches(shown, stream):
    assert "AETFeaturizer training" in shown(stream(), make_pipeline(quick_aet()).fit)


def test_a_short_fit_is_silent(shown):
    assert shown(Terminal(), quick_aet().fit, quiet_seconds=1000) == ""


def test_a_log_gets_bars_only_if_asked_and_a_terminal_may_refuse_them(shown):
    assert shown(io.StringIO(), quick_aet().fit) == ""
    assert "100%" in shown(io.StringIO(), quick_aet(verbose=1).fit, quiet_seconds=1000)
    assert shown(Terminal(), quick_aet(verbose=0).fit) == ""


def in_a_thread(X):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(quick_aet().fit, X).result()


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(quick_aet(), {"max_epochs": [1]}, cv=2).fit,
        lambda X: cross_val_score(quick_aet(), X, cv=2),
        in_a_thread,
    ],
    ids=["search", "cross-validation", "thread"],
)
def test_one_of_many_fits_is_silent(shown, search):
    assert shown(Terminal(), search) == ""
