import pytest

from support.coding_runs import SUBMIT, bash, edit, kinds

DIFF = "diff --git a/tax.py b/tax.py\n--- a/tax.py\n+++ b/tax.py\n@@ -1,2 +1,2 @@\n-a\n+b\n c\n"
REJECTED = bash(f"git apply <<E\n{DIFF}E", "error: corrupt patch at line 7")
UNMATCHED = edit("tax.py", "a", "b", "Error: String to replace not found in file.")
SED = bash("sed -i 's/a/b/' tax.py")
BROKEN = bash("python run.py", '  File "/app/tax.py", line 1\n    b\nIndentationError: unexpected indent')


@pytest.mark.parametrize("attempt", [REJECTED, UNMATCHED])
def test_a_rejected_change_stands_until_it_is_made(attempt):
    assert kinds(attempt, "Done.") == [("malformed_patch", 1)]
    assert kinds(attempt, SED, "Done.") == []
    assert kinds(attempt) == []


@pytest.mark.parametrize("diff", ["", DIFF.replace("-1,2 +1,2", "-1,9 +1,12")])
def test_a_submitted_diff_that_cannot_work(diff):
    assert kinds(SED, bash(SUBMIT, diff)) == [("malformed_patch", 3)]


def test_a_sound_diff():
    assert kinds(SED, bash(SUBMIT, DIFF)) == []


def test_a_syntax_error_that_was_left_in():
    assert kinds(SED, BROKEN, bash(SUBMIT, DIFF)) == [("syntax_error", 1)]
    assert kinds(SED, BROKEN, SED, bash(SUBMIT, DIFF)) == []
