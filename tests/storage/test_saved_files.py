import os
import stat

import pytest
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
