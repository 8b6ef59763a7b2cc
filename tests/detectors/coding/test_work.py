from dataclasses import replace

import pytest

from safari.answers.work import Change, ChangedFile, Work
from safari.detectors.coding.work import work_of
from safari.trajectory import Request
from support.coding_runs import FAILED, SUBMIT, bash, coding_run, edit, user

EDIT, PASSES = edit("/app/tax.py", "int(x)", "round(x)"), bash("pytest -q", "16 passed in 0.8s")
PATCH = "*** Begin Patch\n*** Update File: tax.py\n@@\n-int(x)\n+round(x)\n*** End Patch"


@pytest.mark.parametrize(
    "change",
    [
        EDIT,
        ("apply_patch", {"input": PATCH}, "Success."),
        ("replace", {"file_path": "tax.py", "old_string": "int(x)", "new_string": "round(x)"}, "Modified."),
        ("edit", {"filePath": "tax.py", "oldString": "int(x)", "newString": "round(x)"}, "Applied."),
        ("shell", {"command": ["bash", "-lc", "sed -i 's/int(x)/round(x)/' tax.py"]}, ""),
        ("bash_command", {"keystrokes": "cd /app && sed -i 's/int(x)/round(x)/' tax.py\n"}, ""),
    ],
)
def test_an_edit_by_any_agents_tool(change):
    (file,) = work_of(coding_run(change)).files
    assert file.path.endswith("tax.py")
    assert [(each.step, each.diff) for each in file.changes] == [(1, "@@\n-int(x)\n+round(x)")]


def test_an_agent_with_only_a_shell():
    turn = "```bash\ncat > tax.py <<'EOF'\nRATE = 2\nEOF\npython -m pytest\n```"
    work = work_of(coding_run(turn, user(f"<returncode>1</returncode>\n<output>\n{FAILED}\n</output>")))
    assert [file.path for file in work.files] == ["tax.py"]
    assert (work.tests[0].passed, work.last_change_tested) == (False, True)


def test_a_change_after_the_last_tests():
    work = work_of(coding_run(PASSES, EDIT, edit("README.md", "a", "b")))
    assert work.in_words() == [
        "Changed 2 files: tax.py (step 3), README.md (step 5).",
        "The last tests, at step 1, passed: “16 passed in 0.8s”. "
        "They did not run again after the change at step 3.",
    ]


def test_notes_and_scratch_files_need_no_tests():
    scratch = bash("echo 'print(1)' > try.py"), bash("rm try.py")
    assert work_of(coding_run(EDIT, PASSES, edit("README.md", "a", "b"), *scratch)).last_change_tested


def test_what_failed_or_only_names_a_runner_is_no_work():
    rejected = edit("tax.py", "a", "b", "Error: String to replace not found in file.")
    assert work_of(coding_run(rejected, bash("pip install pytest", "ok"), bash("ls > /dev/null"))) is None


def test_output_that_a_pipe_cut_gives_no_result():
    assert work_of(coding_run(bash("bun run test | head -1", "bun test v1"))).tests[0].passed is None


def test_a_commits_hook_runs_tests_too():
    commit = bash("git commit -am Round", "\x1b[32m16 passed\x1b[0m in 0.8s\n[main 1234567] Round")
    work = work_of(coding_run(EDIT, commit))
    assert (work.tests[0].ending, work.last_change_tested) == ("16 passed in 0.8s", True)


def test_a_change_that_only_the_submitted_diff_shows():
    diff = "diff --git a/tax.py b/tax.py\n--- a/tax.py\n+++ b/tax.py\n@@ -1 +1 @@\n-int(x)\n+round(x)\n"
    script = bash("echo 'import mend' > go.py"), bash("python go.py && rm go.py")
    work = work_of(coding_run(*script, bash(SUBMIT, diff)))
    assert ([file.path for file in work.files], work.last_change_tested) == (["tax.py"], None)


def test_a_line_of_the_programs_log_is_no_failed_test():
    output = "[queue] Job 2 failed: on purpose\n 40 pass\n 0 fail"
    assert work_of(coding_run(bash("bun test", output))).tests[0].passed


def test_only_the_chosen_request():
    run = coding_run(EDIT, user("Now run the tests."), PASSES)
    work = work_of(replace(run, request=Request(2, 3, 5, "Now run the tests.")))
    assert (work.files, len(work.tests)) == ((), 1)


def test_secrets_are_masked():
    key = "sk-ant-api03-" + "a1B2c3D4" * 6
    assert key not in repr(work_of(coding_run(edit("a.py", "KEY = None", f"KEY = '{key}'"))))


def test_files_of_one_name_are_told_apart_by_their_folders():
    paths = ["/app/api/types/tax.py", "/app/web/types/tax.py", "/app/main.py"]
    files = tuple(ChangedFile(path, (Change(1, "edited", None),)) for path in paths)
    assert Work(files, (), 1, None).in_words()[0] == (
        "Changed 3 files: api/types/tax.py (step 1), web/types/tax.py (step 1), main.py (step 1)."
    )
