import os
import signal
import stat

import pytest
import torch
from helpers import untrained
from numpy.testing import assert_array_equal

import aetlearn

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")


@pytest.fixture(scope="module")
def model(photos):
    return untrained().fit(photos)


def test_the_home_folder_is_expanded(model, photos, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    model.save("~/model")
    assert (tmp_path / "model").is_file()
    assert_array_equal(aetlearn.load("~/model").transform(photos), model.transform(photos))


@posix_only
@pytest.mark.parametrize("name", ["m" * 250, "é" * 125], ids=["ascii", "accents"])
def test_a_long_name(model, photos, tmp_path, name):
    model.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_array_equal(aetlearn.load(tmp_path / name).transform(photos), model.transform(photos))


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
def test_saving_over_a_file_keeps_its_mode_and_links_to_it(model, photos, tmp_path, mode):
    file, link = tmp_path / "model", tmp_path / "latest"
    file.touch()
    file.chmod(mode)
    link.symlink_to("model")
    for path in (link, file):
        model.save(path)
        assert link.is_symlink() and stat.S_IMODE(file.stat().st_mode) == mode
        assert_array_equal(aetlearn.load(file).transform(photos), model.transform(photos))


@posix_only
def test_a_new_file_has_the_usual_mode(model, tmp_path):
    (tmp_path / "other").touch()
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode == (tmp_path / "other").stat().st_mode


@posix_only
def test_a_pipe_is_not_replaced(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="regular file"):
        model.save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def killed_while_saving(model, path):
    if not (child := os.fork()):
        try:
            torch.set_num_threads(1)  # OpenMP's threads do not come along
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
            model.save(path)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_save_spoils_nothing_and_the_next_clears_up(model, tmp_path):
    path = tmp_path / "model[1]"
    path.write_bytes(b"earlier")
    killed_while_saving(model, tmp_path / "model[1].v2")
    (of_another_file,) = tmp_path.glob(".*")
    for _ in range(2):
        killed_while_saving(model, path)
    assert path.read_bytes() == b"earlier" and len(list(tmp_path.iterdir())) == 4
    model.save(path)
    assert set(tmp_path.iterdir()) == {path, of_another_file}


def test_two_saves_of_one_path_may_overlap(model, photos, tmp_path, monkeypatch):
    def save_meanwhile(_):
        monkeypatch.undo()
        model.save(tmp_path / "model")

    monkeypatch.setattr(os, "fsync", save_meanwhile)
    model.save(tmp_path / "model")
    (path,) = tmp_path.iterdir()
    assert_array_equal(aetlearn.load(path).transform(photos), model.transform(photos))
