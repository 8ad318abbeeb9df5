import os
import socket
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
import torch
import two_processes
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

import aetlearn
from aetlearn import DisCoderClusterer
from aetlearn._training.processes import Processes


@pytest.mark.usefixtures("small_fits")
def test_two_processes_train_one_model(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += [
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        two_processes.__file__,
        tmp_path,
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    own_copy = {"PYTHONPATH": str(Path(aetlearn.__file__).parents[1])}
    with subprocess.Popen(command, env={**os.environ, **loopback, **own_copy}) as launcher:
        try:
            assert launcher.wait(300) == 0
        finally:
            launcher.terminate()  # killed, it would leave its workers behind
    two_processes.main(tmp_path)
    alone, first, second = (torch.load(tmp_path / f"{name}.pt") for name in ("alone", 0, 1))
    assert first["groups"] == ([1, 2, 1, 1], 1)
    torch.testing.assert_close(first["gradients"], alone["gradients"], atol=1e-6, rtol=1e-3)
    assert all(
        max(g.abs().max() for g in own.values()) > 1e-4 for own in alone["gradients"].values()
    )
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first["resumed"][1], first["weights"][1], atol=0, rtol=0)


def test_the_switch_keeps_a_fit_out_of_torchruns_group(monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_torchelastic_launched", lambda: True)
    monkeypatch.setattr(torch.distributed, "rendezvous", None)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("AETLEARN_DISTRIBUTED", "0")
    assert Processes.join(torch.device("cpu")).count == 1
    monkeypatch.setenv("AETLEARN_DISTRIBUTED", "yes")
    with pytest.raises(ValueError, match="AETLEARN_DISTRIBUTED"):
        Processes.join(torch.device("cpu"))


@pytest.mark.filterwarnings("ignore:Port .* is already in use")
def test_search_on_a_local_dask_cluster(documents):
    search = GridSearchCV(
        DisCoderClusterer(3, random_state=0), {"max_epochs": [0, 40]}, cv=2, n_jobs=2
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        search.fit(documents[0])
    assert search.best_params_ == {"max_epochs": 40}
