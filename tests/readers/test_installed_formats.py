"""A package that is installed beside safari adds a log format."""

import pytest

import safari
from safari.readers.installed import GROUP, installed_formats
from support.logs import CHAT, lines
from support.plugins import install_plugin

TICKETS = """
from safari.formats import DocumentFormat, run_of

def recognises(record):
    return "ticket" in record and "thread" in record

def read(record, source):
    messages = [{"role": who, "content": text} for who, text in record["thread"]]
    yield run_of(messages, record["ticket"], passed=record.get("solved"))

FORMAT = DocumentFormat("tickets", recognises, read)
"""
TICKET = {"ticket": "T1", "thread": [["user", "Refund it."], ["assistant", "Done."]], "solved": True}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        module = tmp_path.name  # another for each test, as Python keeps what it has imported
        monkeypatch.syspath_prepend(install_plugin(tmp_path / "site", GROUP, module, "FORMAT", source))
        installed_formats.cache_clear()

    yield install
    installed_formats.cache_clear()


def test_it_is_recognised_named_and_gated_as_safaris_own(cli, tmp_path, install):
    (log := tmp_path / "tickets.jsonl").write_text(lines(TICKET, {"ticket": "T2"}))
    assert cli("score", log).code == 2
    install(TICKETS)
    found = cli("score", log, "--json").record["run"]
    assert (found["id"], found["format"], found["steps"], found["passed"]) == ("T1", "tickets", 2, True)
    assert safari.load(log, format="tickets")[0].task == "Refund it."
    assert cli("score", log, "--fail-above", 1).code == 2
    assert safari.load(CHAT)[0].format == "openai-chat"


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import not_there", "cannot be loaded: ModuleNotFoundError"),
        ("FORMAT = 3", "is not a Format"),
        (TICKETS.replace('record["thread"]', 'record["posts"]'), "KeyError: 'posts'"),
        (TICKETS.replace("yield run_of", "yield dict(a=messages) or run_of"), "it gave a dict"),
    ],
    ids=range(4),
)
def test_a_broken_one_is_named_with_its_problem(cli, tmp_path, install, source, problem):
    (log := tmp_path / "tickets.jsonl").write_text(lines(TICKET))
    install(source)
    result = cli("score", log)
    assert result.code == 2 and problem in result.err and f"the plugin '{tmp_path.name}'" in result.err
    assert cli("score", "--help").code == 0
