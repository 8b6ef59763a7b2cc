import json
from functools import partial
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from support.replay_upstream import Upstream
from support.suites import shop_model, write_suite

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path / "anthropic"))


@pytest.fixture
def upstream():
    with Upstream(shop_model) as server:
        yield server


@pytest.fixture
def suite(upstream):
    """Writes shop/suite.toml, so that no command finds its files by starting in the working folder."""
    return partial(write_suite, Path("shop"), upstream.url)


@pytest.fixture
def as_json(cli):
    def invoke(name, *arguments):
        done = cli(name, *arguments, "--json")
        assert done.out, done.err
        schema = json.loads((SCHEMAS / f"{name}.json").read_text())
        Draft202012Validator(schema | {"additionalProperties": False}).validate(done.record)
        return done

    return invoke
