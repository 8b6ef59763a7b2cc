import json

import pytest

from support.investigations import model_flags
from support.provider import Provider


@pytest.fixture
def configure(tmp_path, monkeypatch, log):
    monkeypatch.chdir(log.parent)
    return lambda text: (tmp_path / "pyproject.toml").write_text(f"[tool.safari]\n{text}\n")


def test_defaults_come_from_the_nearest_pyproject_and_flags_win(cli, log, configure):
    configure("top = 1\njson = true\n[tool.safari.score]\nfail-above = 0.0")
    assert len(cli("investigate", log).record["faults"]) == 1
    assert len(cli("investigate", log, "--top", 2).record["faults"]) == 2
    assert cli("score", log).code == 1 and not cli("show", log).err


def test_a_benchmark_takes_the_budget_and_nothing_else(cli, configure, tmp_path):
    rows = [
        {"input": f"Text {n}.", "output": f"Summary {n}.", "scores": {"consistency": n}} for n in range(6)
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    configure("max-tokens = 0\njson = true")
    with Provider([]) as provider:
        done = cli(
            "bench", "judge", tmp_path / "rows.jsonl", "--rubric", "consistency", *model_flags(provider)
        )
    assert (done.code, provider.bodies) == (3, []) and not done.out.startswith("{")


def test_a_repository_cannot_send_logs_anywhere_or_unmask_them(cli, log, configure):
    with Provider([]) as provider:
        configure(
            f'model = "openai/x"\nbase-url = "{provider.url}"\nscheduler = "{provider.root}"\nredact = false'
        )
        result = cli("investigate", log, "--json")
    assert (result.record["engine"], result.record["redacted"], provider.bodies) == ("offline", True, [])
    assert result.err.count("is ignored") == 4


def test_a_repository_cannot_write_outside_itself(cli, log, configure):
    configure('markdown = "../elsewhere.md"')
    result = cli("investigate", log)
    assert result.code == 2 and "inside the project" in result.err
    configure('markdown = ".git/config"')
    assert "must not be hidden" in cli("investigate", log).err


def test_mistakes_are_named(cli, log, configure):
    configure("tpo = 1")
    with_gate, without = cli("investigate", log), cli("show", log)
    assert (with_gate.code, without.code) == (2, 0)
    assert "no setting tpo" in with_gate.err and "no setting tpo" in without.err
    configure('top = "many"')
    assert cli("investigate", log).code == 2
    configure("top = [1, 2]")
    assert cli("investigate", log).code == 2
    configure("top = ")
    assert "pyproject.toml" in cli("investigate", log).err
