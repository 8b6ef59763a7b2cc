"""Codex's scripts and lists of arguments are read as the commands that they run."""

import pytest

from safari.readers.formats.coding.javascript import calls_in
from support.logs import lines, run
from support.sessions import codex_call, codex_item, codex_meta, speakers

PATCH = "*** Begin Patch\n*** Update File: a.py\n-one\n+two\n*** End Patch"


def ran(command, output, code=0):
    item = {"type": "CommandExecution", "id": f"exec-{command}", "command": ["/bin/bash", "-lc", command]}
    item |= {"aggregated_output": output, "exit_code": code, "status": "failed" if code else "completed"}
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}


def scripted(script, *events, printed=(), heading="Script completed\nOutput:\n"):
    output = [{"type": "input_text", "text": text} for text in (heading, *printed)]
    made = codex_item("custom_tool_call", name="exec", call_id="c", input=script)
    return run(
        lines(
            codex_meta("t"), made, *events, codex_item("custom_tool_call_output", call_id="c", output=output)
        )
    )


def codes(found):
    return [result.exit_code for step in found.steps for result in step.results]


@pytest.mark.parametrize(
    ("words", "line"),
    [(["bash", "-lc", "git push --force"], "git push --force"), (["grep", "-c", "a b"], "grep -c 'a b'"),
     (["pwsh.exe", "-NoProfile", "-Command", "dir"], "dir"), (["apply_patch", PATCH], "apply_patch")],
)  # fmt: skip
def test_a_list_of_arguments_is_its_command(words, line):
    found = run(lines(codex_meta("t"), *codex_call("shell", "c", "ok", command=words)))
    assert speakers(found)[0] == ("assistant", line)


def test_the_shell_around_a_streamed_command_is_left_out():
    item = {"type": "command_execution", "id": "i", "command": "/bin/bash -lc 'make test'", "exit_code": 0}
    assert speakers(run(lines({"type": "item.completed", "item": item})))[0] == ("assistant", "make test")


@pytest.mark.parametrize(
    ("script", "argument"),
    [
        ("await tools.f({cmd: 'it\\'s', n: 1_000, on: true,})", {"cmd": "it's", "n": 1000, "on": True}),
        ('const cmd = "a" + `b`; // tools.g()\ntools.f({cmd, "x": [1.5]})', {"cmd": "ab", "x": [1.5]}),
        ('const p = ["a", "\\ud83d\\ude00"].join("\\n")\ntext(await tools.f(p))', "a\n😀"),
        ("tools.f(String.raw`a\\n`)", "a\\n"),
        ("const all = await Promise.all([tools.f()]); for (const r of all) text(r)", {}),
    ],
)
def test_literal_arguments_are_read(script, argument):
    assert calls_in(script) == ([("f", argument)], True)


@pytest.mark.parametrize(
    "script",
    ["tools.f(`${x}`)", "tools.f(x)", "tools[name]()", "if (x) tools.f('a')", "tools.f({a: ",
     "tools.f('a'.trim())", "let p = 'a'; p += 'b'; tools.f(p)", "tools.f(" + "[" * 5000],
    ids=range(8),
)  # fmt: skip
def test_what_only_running_would_show_is_not_guessed(script):
    assert not calls_in(script).is_whole


def test_each_call_of_a_script_is_a_step_with_its_own_result():
    script = f"await tools.apply_patch({PATCH!r}); await tools.exec_command({{cmd: 'pytest'}})"
    found = scripted(script, ran("pytest", "1 failed", 1), printed=["1 failed", "and", "end"])
    assert [gist for _, gist in speakers(found)] == ["apply_patch", "", "pytest", "1 failed\nand\nend"]
    assert (found.steps[0].tool_calls[0].arguments, codes(found)) == (PATCH, [None, 1])


def test_a_loop_is_read_from_the_events_or_stays_a_script():
    script = "for (const cmd of ['a', 'b']) text((await tools.exec_command({cmd})).output)"
    found = scripted(script, ran("a", "A"), ran("b", "B", 2), printed=["A", "B"])
    assert ([gist for _, gist in speakers(found)], codes(found)) == (["a", "A", "b", "B"], [0, 2])
    assert script in found.steps[0].text
    assert speakers(scripted(script, printed=["A", "B"]))[0] == ("assistant", "exec")


def test_with_no_events_the_exit_code_is_in_what_was_printed():
    found = scripted(
        "text(await tools.exec_command({cmd: 'make'}))", printed=['{"exit_code": 2, "output": "no rule"}']
    )
    assert (found.steps[1].text, codes(found)) == ("no rule", [2])


def test_a_script_that_failed_is_an_error():
    found = scripted("await tools.apply_patch('x')", heading="Script failed\n", printed=["no such file"])
    assert found.steps[1].is_error and "no such file" in found.steps[1].text
