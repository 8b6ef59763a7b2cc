"""The one way in which files are written."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from safari import storage
from safari.errors import UsageError

WRITERS = [storage.write_atomically, storage.write_new, storage.append]


def mode(path):
    return path.stat().st_mode & 0o777


def python(script, *arguments):
    command = [sys.executable, "-c", "import sys, pathlib; from safari.storage import *\n" + script]
    return subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("write", WRITERS)
def test_only_a_private_file_differs_in_mode_from_any_other(write, tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / "open", "a\n")
    write(tmp_path / "secret", "a\n", private=True)
    assert (mode(tmp_path / "open"), mode(tmp_path / "secret")) == (mode(tmp_path / "usual"), 0o600)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("earlier", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(earlier, tmp_path):
    path = tmp_path / "list"
    path.touch()
    path.chmod(earlier)
    storage.write_atomically(path, "new")
    assert (path.read_text(), mode(path)) == ("new", earlier)


@pytest.mark.parametrize("write", ["write_atomically", "append"])
def test_a_full_disk_leaves_the_file_as_it_was(write, tmp_path):
    path = tmp_path / "rows"
    path.write_text("first\n")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    _, errors = python(f"{limit}{write}(pathlib.Path(sys.argv[1]), 'x' * 500)", path).communicate()
    assert f"cannot write {path}: File too large" in errors
    assert path.read_text() == "first\n"
    assert list(tmp_path.iterdir()) == [path]


def test_processes_that_change_one_file_lose_nothing_and_leave_no_lock(tmp_path):
    path = tmp_path / "count"
    path.write_text("0")
    script = (
        "path = pathlib.Path(sys.argv[1])\n"
        "for _ in range(25):\n"
        "    with locked(path): write_atomically(path, str(int(path.read_text()) + 1))"
    )
    for process in [python(script, path) for _ in range(4)]:
        assert process.communicate()[1] == ""
    assert path.read_text() == "100"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_in_use_is_refused_by_whoever_will_not_wait(tmp_path):
    with storage.locked(tmp_path / "run"):
        script = "with locked(pathlib.Path(sys.argv[1]), wait=False): pass"
        assert "another process is writing" in python(script, tmp_path / "run").communicate()[1]


def test_each_claim_gets_a_name_of_its_own(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        names = {path.name for path in pool.map(storage.claim_name, [tmp_path / "run.jsonl"] * 3)}
    assert names == {"run.jsonl", "run-2.jsonl", "run-3.jsonl"}


def test_a_backup_never_replaces_another(tmp_path):
    path, backups = tmp_path / "run.jsonl", []
    for text in ("one", "two"):
        path.write_text(text)
        backups.append(storage.set_aside(path))
    assert [backup.read_text() for backup in backups] == ["one", "two"]
    assert not path.exists()


def test_a_new_file_never_replaces_another(tmp_path):
    storage.write_new(tmp_path / "vector", b"one")
    with pytest.raises(UsageError, match="exists"):
        storage.write_new(tmp_path / "vector", b"two")
    assert (tmp_path / "vector").read_bytes() == b"one"
