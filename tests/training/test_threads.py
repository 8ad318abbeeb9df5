"""The time beside a busy program is in the benchmarks. Here is what must hold at any speed."""

import os
import threading
import time
from pathlib import Path

import pytest
import torch
from helpers import assert_same_weights, quick_aet
from saved_models.make import Epochs
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from aetlearn._training import threads

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with threadpool_limits(2):
        yield
    torch.set_num_threads(before)


def settings():
    return torch.get_num_threads(), threadpool_info(), threading.active_count()


def test_the_result_is_the_same_under_any_load(digits, monkeypatch):
    models = []
    for seconds_queued in (lambda: 0.0, time.monotonic):
        monkeypatch.setattr(threads, "_seconds_queued", seconds_queued)
        models.append(quick_aet(max_epochs=1).fit(digits[0][:32]))
    assert_same_weights(*models)


@pytest.mark.skipif(
    not ThreadpoolController().select(prefix="libgomp") or os.cpu_count() > 64,
    reason="needs GNU OpenMP, and two threads that are not lost among the cores",
)
def test_only_scarce_cores_start_the_idle_threads_that_stop_the_spinning(monkeypatch):
    def native_threads():
        known = {str(thread.native_id) for thread in threading.enumerate()}
        return {path.name for path in Path("/proc/self/task").iterdir()} - known

    def comes_true(condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.01)
        return condition()

    monkeypatch.setattr(threads, "_seconds_queued", lambda: 0.0)
    before = native_threads()
    with threads.sharing_cores(CPU):
        assert not comes_true(lambda: native_threads() - before, 0.3)
        monkeypatch.setattr(threads, "_seconds_queued", time.monotonic)
        assert comes_true(lambda: native_threads() - before, 30)
    assert comes_true(lambda: native_threads() <= before, 30)


def test_settings_are_as_they_were_after_a_fit_and_after_an_interrupted_one(digits):
    model = quick_aet(max_epochs=1).fit(digits[0][:32])  # tqdm starts a thread of its own
    before = settings()
    model.fit(digits[0][:32])
    assert settings() == before
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=[Epochs(1)]).fit(digits[0][:32])
    assert settings() == before


def test_fits_that_overlap_leave_the_settings_too():
    before, first, second = settings(), threads.sharing_cores(CPU), threads.sharing_cores(CPU)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        blas = ThreadpoolController().select(threading_layer="pthreads").info()
        assert all(pool["num_threads"] == 1 for pool in blas)
    assert settings() == before


def test_a_fit_on_a_gpu_keeps_all_threads():
    before = settings()
    with threads.sharing_cores(torch.device("cuda")):
        assert settings() == before
