"""A fit limits the BLAS threads, and restores them."""

import pytest
import torch
from helpers import quick_aet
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
    return torch.get_num_threads(), threadpool_info()


def test_settings_are_as_they_were_after_a_fit_and_after_an_interrupted_one(digits):
    model = quick_aet(max_epochs=1).fit(digits[0][:32])  # loads the libraries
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
