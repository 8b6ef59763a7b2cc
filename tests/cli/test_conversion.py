"""Values that skip typer's conversion reach a command as they would with it."""

import subprocess
import sys

import pytest

from safari.cli.app import build


def commands_in(group):
    for command in group.commands.values():
        yield from commands_in(command) if hasattr(command, "commands") else [command]


def test_every_default_is_what_conversion_would_give():
    for command in commands_in(build()):
        context = command.context_class(command)
        for parameter in (each for each in command.params if not each.required):
            default, source = parameter.consume_value(context, {})
            context.set_parameter_source(parameter.name, source)
            converted = type(parameter).process_value(parameter, context, default)
            expected = None if converted == () else converted  # typer hands an empty list on as None
            assert repr(parameter.process_value(context, default)) == repr(expected), parameter.name


@pytest.mark.parametrize(("flags", "is_loaded"), [(["--agent", "user"], False), (["--limit", "1"], True)])
def test_pydantic_is_loaded_only_for_a_value_to_convert(tmp_path, flags, is_loaded):
    log = tmp_path / "run.jsonl"
    log.write_text('{"role": "user", "content": "hello"}\n')
    command = [sys.executable, "-X", "importtime", "-m", "safari", "search", log, "hello", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "1 match" in done.stdout and ("pydantic" in done.stderr) == is_loaded
