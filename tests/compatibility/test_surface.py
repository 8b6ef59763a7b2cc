"""Whatever version 0.1.0 offered is still offered. Additions pass."""

import json
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from compatibility.surface import broken_calls, command_line, describe, find, key_paths, mcp_tools, parameters

import safari
from support.provider import Provider, status

V1 = Path(__file__).parent / "v1"
SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
RELEASED = json.loads((V1 / "surface.json").read_bytes())


def missing(before, now):
    return sorted(set(before) - set(now))


@pytest.mark.parametrize("module", RELEASED["exports"])
def test_exported_names_are_still_exported(module):
    assert missing(RELEASED["exports"][module], import_module(module).__all__) == []


@pytest.mark.parametrize("path", RELEASED["python"])
def test_a_name_keeps_its_path_signature_fields_and_methods(path):
    before, now = RELEASED["python"][path], describe(find(path))
    assert broken_calls(before.get("parameters", []), now.get("parameters", [])) == []
    assert missing(before.get("facts", []), now.get("facts", [])) == []
    assert missing(before.get("methods", []), now.get("methods", [])) == []
    for name, signature in before.get("methods", {}).items():
        assert broken_calls(signature, now["methods"][name]) == [], name


def test_an_old_path_gives_the_very_type_that_the_package_exports():
    for path in RELEASED["python"]:
        if (name := path.rpartition(".")[2]) in safari.__all__ and isinstance(find(path), type):
            assert find(path) is getattr(safari, name), path


def test_the_entry_point_and_the_version_stay(cli):
    (script,) = {one.value for one in entry_points(group="console_scripts", name="safari")}
    assert script == "safari.cli:main" and callable(find("safari.cli.main"))
    assert cli("--version").out == f"safari {safari.__version__}\n"


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_keeps_its_flags_and_arguments(command, cli):
    done = cli(*command.split()[1:], "--help")
    before, now = RELEASED["commands"][command], command_line(done.out)
    assert done.code == 0 and missing(before["flags"], now["flags"]) == []
    for old, new in zip(before["arguments"], now["arguments"], strict=False):
        assert new in (old, f"{old}...", f"[{old}]", f"[{old.removesuffix('...')}]...")
    assert len(now["arguments"]) >= len(before["arguments"])
    assert all(added.startswith("[") for added in now["arguments"][len(before["arguments"]) :])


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
    assert missing(RELEASED["json"][command], key_paths(schema)) == []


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
    problems = broken_calls(parameters(lambda a, b=1, *, c=2: None), parameters(changed))
    assert (problems == []) == is_compatible
