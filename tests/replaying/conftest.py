import json
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from support.replay_upstream import Upstream, say, turn_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path / "anthropic"))


@pytest.fixture
def agent():
    return [sys.executable, "-IS", str(ROOT / "tests" / "support" / "replay_agent.py")]


class Model:
    """Four calls of a tool, then "done". The replies are steps 2, 4, 6, 8 and 10; step 6 may be wrong."""

    is_wrong = True

    def __call__(self, body):
        turn = turn_of(body)
        is_wrong = turn == 2 and self.is_wrong and "Look twice" not in json.dumps(body)
        return say("done") if turn == 4 else say("wrong" if is_wrong else "right", "count", shelf=turn)


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def upstream(model):
    with Upstream(model) as server:
        yield server


def checked(name, done):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())
    for record in done.records if done.out.startswith("{") else ():
        Draft202012Validator(schema | {"additionalProperties": False}).validate(record)
    return done


@pytest.fixture
def record(cli, upstream, agent):
    def invoke(*flags, command=agent):
        flags = ("-o", "run.jsonl", "--upstream", upstream.url, *flags)
        return checked("record", cli("record", *flags, "--", *command))

    return invoke


@pytest.fixture
def replay(cli, upstream, agent):
    def invoke(*flags, log="run.jsonl", command=agent):
        flags = ("--upstream", upstream.url, "--yes", *flags)
        return checked("replay", cli("replay", log, *flags, "--", *command))

    return invoke


@pytest.fixture
def failed(record, upstream, model):
    """run.jsonl went wrong at step 6, and the model now gets that step right."""
    assert record().code == 1
    model.is_wrong = False
    upstream.bodies.clear()
