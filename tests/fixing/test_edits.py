import copy
import shlex
import subprocess
from pathlib import Path

import pytest

from safari.fixing.edits import Edit, Prompt
from safari.fixing.patch import PromptFile
from safari.fixing.vetting import Vetting
from safari.masking import DEFAULT_MASK
from safari.readers.formats.recording import messages_in
from safari.suites.suite import Task
from safari.trajectory import LabelledRun, Labels, Run, Step

USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", {"messages": [{"role": "system", "content": "Be brief."}, USER]}),
        (
            "chat",
            {"messages": [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}, USER]},
        ),
        ("responses", {"instructions": "Be brief.", "input": "Hi"}),
        ("messages", {"system": [{"type": "text", "text": "Be brief."}], "messages": [USER]}),
        (
            "gemini",
            {
                "systemInstruction": {"parts": [{"text": "Be brief."}]},
                "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
            },
        ),
    ],
)
@pytest.mark.parametrize("prompt", [Prompt(), Prompt(Path("prompt.txt"), "Be brief.\n")])
def test_an_edit_reaches_the_system_prompt_in_every_api(api, body, prompt):
    given = copy.deepcopy(body)
    system, user = messages_in(prompt.in_request((Edit("Be kind."),), api, body))
    assert (system.text.split(), user.text, body) == (["Be", "brief.", "Be", "kind."], "Hi", given)


def test_a_prompt_is_replaced_wherever_it_stands_and_lines_need_no_system_prompt():
    body = {"messages": [{"role": "user", "content": "<AGENTS>\r\nOne.\r\nTwo.\r\n</AGENTS>"}]}
    changed = Prompt(Path("AGENTS.md"), "One.\nTwo.\n").in_request((Edit("1.", "One."),), "chat", body)
    assert changed["messages"][0]["content"] == "<AGENTS>\n1.\nTwo.\n</AGENTS>"
    assert Prompt().in_request((Edit("Go."),), "chat", body)["messages"][0] == {
        "role": "system",
        "content": "Go.",
    }


@pytest.mark.parametrize(
    ("name", "start", "old", "new"),
    [
        ("a/prompt.txt", ".", "One.\nTwo.\n", "1.\nTwo.\nThree.\n"),
        ("a/my prompt é.md", "a", "\ufeffOne.\fTwo.", "\ufeff1.\fTwo.\nThree."),
        ("a/prompt.txt", "b", "One.\r\nTwo.\r\n\r\n", "1.\r\nTwo.\r\nThree.\r\n\r\n"),
    ],
)
def test_git_applies_the_patch_from_where_safari_ran(tmp_path, monkeypatch, name, start, old, new):
    subprocess.run(["git", "init", "-q", tmp_path], check=True, capture_output=True)
    for folder in "ab":
        (tmp_path / folder).mkdir()
    (tmp_path / name).write_bytes(old.encode())
    monkeypatch.chdir(tmp_path / start)
    file = PromptFile(tmp_path / name)
    Path("fix.patch").write_bytes(file.diff((Edit("1.", "One."), Edit("Three."))).encode())
    subprocess.run(shlex.split(file.apply_command(Path("fix.patch"))), check=True, capture_output=True)
    assert (tmp_path / name).read_bytes() == new.encode()


def objection(edit):
    def logged(result, graded):
        return [LabelledRun(Run([Step(0, "tool", "tool", result)]), Labels(False, grader_log=graded))]

    material = {
        Task("late", "I am Mira, and would like my money back for these boots, after 30 days."): logged(
            '{"order": "A-1043", "total": 49.90, "code": "E409"}', "expected 17, got 3"
        ),
        Task("q7", "Refund order 88231."): logged('{"code": "E409"}', ""),
    }
    return Vetting(Prompt(Path("p"), "Be brief.\n"), 120, DEFAULT_MASK, material).objection(edit, ())


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (Edit("Decline A-1043."), "“A-1043”, which belongs to the task late"),
        (Edit("Decline 88231."), "88231"),
        (Edit("Refund 49.90 at most."), "49.90"),
        (Edit("Say 17."), "17"),
        (Edit("Say no to Mira."), "Mira"),
        (Edit("For q7, decline."), "q7"),
        (Edit("In the task 'late', decline."), "names the task late"),
        (Edit("If they would like my money back for these boots, decline."), "would like my money"),
        (Edit("Check it. " * 12), "--max-length is 120"),
        (Edit("Be brief."), "says that already"),
        (Edit("Be long.", "Be short."), "does not stand exactly once"),
        (Edit("Use sk-ant-api03-" + "aB3x" * 10), "secret"),
    ],
)
def test_an_edit_is_refused(edit, why):
    assert why in objection(edit)


@pytest.mark.parametrize(
    "text", ["Decline a late order, after 30 days.", "On E409, look the order up again."]
)
def test_a_general_rule_is_not(text):
    assert objection(Edit(text)) is None
