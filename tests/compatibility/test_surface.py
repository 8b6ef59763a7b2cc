"""Whatever the manual of version 0.1.0 documents is still offered. Additions pass."""

import json
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

import pytest
from compatibility.surface import (
    attributes_of,
    broken_calls,
    command_line,
    keys_by_parent,
    mcp_tools,
    signature_of,
)

import safari
from support.provider import Provider, status

V1 = Path(__file__).parent / "v1"
SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
RELEASED = json.loads((Path(__file__).parent / "surface.json").read_bytes())
# Defaults that have changed on purpose. CHANGELOG.md gives each with its upgrade step.
CHANGED_DEFAULTS = {
    "safari:investigate": ["use_grader=False"],
    "safari fit": ["--vocabulary=vocabulary"],
}


def missing(before, now):
    return sorted(set(before) - set(now))


def test_exported_names_are_still_exported():
    assert missing(RELEASED["names"], safari.__all__) == []
    assert all(getattr(safari, name) for name in RELEASED["names"])


@pytest.mark.parametrize("path", RELEASED["functions"])
def test_a_function_keeps_its_path_and_its_arguments(path):
    problems = broken_calls(RELEASED["functions"][path], signature_of(resolve_name(path)))
    assert missing(problems, CHANGED_DEFAULTS.get(path, ())) == []


@pytest.mark.parametrize("name", RELEASED["attributes"])
def test_a_type_keeps_its_attributes(name):
    assert missing(RELEASED["attributes"][name], attributes_of(getattr(safari, name))) == []


def test_the_entry_point_and_the_version_stay(cli):
    (script,) = {one.value for one in entry_points(group="console_scripts", name="safari")}
    assert script == "safari.cli:main" and callable(resolve_name(script))
    assert cli("--version").out == f"safari {safari.__version__}\n"


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_keeps_its_flags_and_arguments(command, cli):
    before, now = RELEASED["commands"][command], command_line(cli(*command.split()[1:], "--help").out)
    assert now["arguments"] >= before["arguments"]
    assert missing(before["flags"], now["flags"]) == []
    assert missing(before["defaults"], [*now["defaults"], *CHANGED_DEFAULTS.get(command, ())]) == []


def test_exit_codes_keep_their_meaning(cli):
    log = V1 / "logs" / "coding_loop.jsonl"

    def with_model(reply):
        with Provider(lambda request: reply) as provider:
            return cli("investigate", log, "--model", "openai/test", "--base-url", provider.url).code

    assert cli("score", log).code == 0
    assert cli("score", log, "--fail-above", "0.001").code == 1
    assert cli("score", log, "--no-such-flag").code == 2
    assert cli("score", V1 / "missing.jsonl").code == 2
    assert with_model("Prose, and no answer.") == 3
    assert with_model(status(401)) == 4


@pytest.mark.parametrize("command", RELEASED["json"])
def test_json_keeps_its_keys_and_listed_values(command):
    schema = json.loads((SCHEMAS / f"{command}.json").read_bytes())
    now = keys_by_parent(schema)
    for parent, keys in RELEASED["json"][command].items():
        assert missing(keys, now.get(parent, ())) == [], parent


def test_mcp_tools_keep_their_names_and_arguments(tmp_path):
    now = mcp_tools(pytest.importorskip("mcp", reason="needs the mcp extra"), tmp_path)
    assert missing(RELEASED["mcp"], now) == []
    for name, before in RELEASED["mcp"].items():
        assert missing(before["arguments"], now[name]["arguments"]) == [], name
        assert missing(now[name]["required"], before["required"]) == [], name


@pytest.mark.parametrize(
    ("changed", "is_compatible"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a, b=1, new=0, *, newer=0, c=2: None, True),
        (lambda a, b=1: None, False),
        (lambda a, renamed=1, *, c=2: None, False),
        (lambda a, new=0, b=1, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, b=1, *, c=3: None, False),
        (lambda a, b=1, *, c=2, new: None, False),
    ],
)
def test_only_optional_additions_to_a_signature_pass(changed, is_compatible):
    problems = broken_calls(signature_of(lambda a, b=1, *, c=2: None), signature_of(changed))
    assert (problems == []) == is_compatible
