"""A session's requests, and a coding run's changes, tests and grader, on its page."""

import json
from dataclasses import replace

import pytest

from safari.answers.evidence import GraderEvidence
from safari.answers.party import Party
from safari.reports.html.run_data import page_data
from safari.trajectory import Step, ToolResult
from support.browser import visit
from support.investigations import run_of, write_log
from support.reports import HOSTILE, fault, investigation, outcome, quote

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)

CURRENT = ".step[aria-current] .number"
COLOURED = "\x1b[32m==== \x1b[1m110 passed\x1b[0m, \x1b[33m2 skipped\x1b[0m in 0.31s ====\x1b[0m"


def exchange(number, tool, arguments, result):
    call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def edit(number, path, old, new):
    return exchange(number, "Edit", {"file_path": path, "old_string": old, "new_string": new}, "Updated.")


@pytest.fixture
def session(cli, tmp_path):
    messages = [
        {"role": "user", "content": "Round the total in cart.py to cents."},
        *exchange(1, "Bash", {"command": "pytest"}, "FAILED test_cart.py::test_total\n1 failed in 0.2s"),
        *edit(2, "shop/cart.py", "return total", "return round(total, 2)"),
        *exchange(3, "Bash", {"command": "pytest"}, "1 passed in 0.2s"),
        {"role": "assistant", "content": "The total is rounded."},
        {"role": "user", "content": "Now add a banner to the home page, with our opening hours."},
        *edit(4, "shop/home.py", "BANNER = ''", f"BANNER = '{HOSTILE[:80]}'"),
        {"role": "assistant", "content": "The banner is there."},
    ]
    cli("investigate", write_log(tmp_path / "session.jsonl", messages), "--html", tmp_path / "session.html")
    return tmp_path / "session.html"


def test_a_session_lists_its_requests_changes_and_tests(browser, session):
    with visit(browser, session) as page:
        page.click(".contents a:has-text('Now add a banner')")
        expect(page.locator(CURRENT)).to_have_text("8")
        expect(page.locator('[data-step="8"] .request-start')).to_have_text("Request 2 of 2")
        expect(page.locator('[data-step="3"] .edit .diff-added')).to_have_text("+return round(total, 2)")

        tests = page.locator(".contents:has(h2:text('Test runs'))")
        expect(tests.locator(".badge")).to_have_text(["tests failed", "tests passed"])
        expect(tests).to_contain_text("after the last change, at step 9")
        tests.locator("a").last.click()
        expect(page.locator(".step[aria-current]")).to_contain_text("tests passed1 passed in 0.2s")

        page.click(".contents a:has-text('shop/home.py')")
        page.reload()
        expect(page.locator("#changes .diff-removed")).to_have_text(["-return total", "-BANNER = ''"])
        expect(page.locator("#changes .diff-added").last).to_contain_text("<img src=")
        expect(page.locator("img")).to_have_count(0)
        page.click("#changes a:text('step 3')")
        expect(page.locator(CURRENT)).to_have_text("3")
        expect(page.locator("#changes")).to_be_hidden()


def file_diff(path, lines):
    added = "".join(f"+entry_{n} = 'one of a great many generated lines'\n" for n in range(lines))
    header = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
    return f"{header}@@ -1 +1,{lines} @@\n--- old note\n{added}"


def test_a_patch_is_named_and_none_of_its_files_is_folded_away(browser, report):
    patch = file_diff("tables.py", 900) + file_diff("parser.py", 300) + file_diff("setup.cfg", 30)
    with visit(browser, report(outcome(investigation(fault(1)), run_of("Submitting.", patch)))) as page:
        expect(page.locator("#steps .diff-file:has-text('diff --git')")).to_have_count(3)
        expect(page.locator("#steps .fold").first).to_be_attached()
        page.click("text=the patch: 3 files")
        expect(page.locator("#changes summary")).to_have_text(
            ["tables.py+900 −1", "parser.py+300 −1", "setup.cfg+30 −1"]
        )


def test_a_failed_command_is_marked_and_colour_codes_hide_nothing(browser, report):
    run = run_of("Testing.", COLOURED)
    run.steps.append(Step(2, "tool", "bash", "boom", results=(ToolResult(0, 4, exit_code=127),)))
    cited = fault(1, quote(run, 1, "33m2 skipped"))
    with visit(browser, report(outcome(investigation(cited), run))) as page:
        expect(page.locator('[data-step="1"] pre')).to_have_text("==== 110 passed, 2 skipped in 0.31s ====")
        expect(page.locator("mark.evidence")).to_have_text("2 skipped")
        expect(page.locator('[data-step="2"] .badge')).to_have_text("error · exit 127")
        page.fill("#find", "110 passed, 2 skipped")
        expect(page.locator("#found")).to_have_text("1 of 1 match")


def test_a_fault_of_the_grader_opens_at_its_output(browser, report):
    graded = (
        "🙂 Setting up.\n" * 3000 + "\x1b[31mpytest: not found\x1b[0m\n" + "Cleaning up.\n" * 3000 + HOSTILE
    )
    start, run = graded.index("pytest:"), run_of("Start.", "Done.")
    said = GraderEvidence("pytest: not found", start, start + len("pytest: not found"))
    result = investigation(status="not_the_agent", party=Party.GRADER, party_evidence=(said,), answer="No.")
    shown = replace(outcome(result, run), attachment=page_data(run, result, None, grader_log=graded))
    with visit(browser, report(shown)) as page:
        expect(page.locator("[data-title=Answer]")).to_contain_text("No.")
        expect(page.locator("#grader mark")).to_have_text("pytest: not found")
        page.keyboard.press("p")
        expect(page.locator("#grader")).to_be_hidden()
        page.click(".quote")
        expect(page.locator("#grader mark")).to_be_in_viewport()
        page.keyboard.press("p")
        page.fill("#find", "alert(2)")
        expect(page.locator("#grader mark.current")).to_be_in_viewport()
        expect(page.locator("img")).to_have_count(0)


def test_a_trial_that_never_started_has_a_page(browser, report):
    run, result = run_of(), investigation(status="no_fault")
    shown = replace(outcome(result), attachment=page_data(run, result, None, grader_log="No image."))
    with visit(browser, report(shown), "#run-1/3") as page:
        page.wait_for_selector("#panes")
        page.keyboard.type("je/image\n")
        expect(page.locator("#grader mark")).to_have_text("image")


def test_the_output_that_the_labels_name_reaches_the_page(browser, cli, tmp_path):
    (tmp_path / "graded.txt").write_text("1 failed in 0.1s")
    (tmp_path / "labels.csv").write_text("id,passed,grader_log\nrun.jsonl,false,graded.txt\n")
    log, path = write_log(tmp_path / "run.jsonl"), tmp_path / "r.html"
    cli("investigate", log, "--labels", tmp_path / "labels.csv", "--html", path)
    with visit(browser, path) as page:
        page.click("[data-pane=grader]")
        expect(page.locator("#grader")).to_have_text("1 failed in 0.1s")
