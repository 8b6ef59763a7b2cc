"""What a page shows of a session's requests, and of a coding run's changes and tests."""

import re
from collections.abc import Iterator
from typing import Any

from safari.answers.work import ChangedFile, SuiteResult, Work
from safari.detectors.coding.work import work_of
from safari.reports.html.shown_text import as_shown
from safari.reports.wording import inert
from safari.signals.requests import requests_of
from safari.text.excerpts import one_line
from safari.toolbox.view import RunView
from safari.trajectory import Request

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_VERDICTS = {True: ("good", "tests passed"), False: ("bad", "tests failed"), None: ("plain", "tests ran")}


def request_data(view: RunView) -> dict[str, Any]:
    """A run with one request has only its task."""

    def shown(request: Request) -> dict[str, Any]:
        text = one_line(as_shown(view.mask(request.text)), 300)
        return {"number": request.number, "start": request.start, "end": request.end, "text": text}

    requests, chosen = requests_of(view.run), view.run.request
    return {
        "requests": [shown(request) for request in requests] if len(requests) > 1 else [],
        "request": shown(chosen) if chosen else None,
    }


def work_data(view: RunView) -> dict[str, Any]:
    """The patch that ends a run is what was handed in, so it takes the place of the single edits."""
    work = work_of(view.run, view.mask) or Work((), (), None, None)
    patch_step = _patch_step(view)
    if patch_step is None:
        files = [_file(file.path, file.steps, _edits(file)) for file in work.files]
    else:
        files = list(_patched_files(view.text(patch_step), work))
    return {
        "files": files,
        "edits": list(_edits_in_calls(view, work, patch_step)),
        "patchStep": patch_step,
        "tests": [_test(view, test) for test in work.tests],
        "testNotes": _test_notes(work),
    }


def _patch_step(view: RunView) -> int | None:
    steps = view.run.scope
    return steps[-1] if steps and view.text(steps[-1]).lstrip().startswith("diff --git ") else None


def _patched_files(patch: str, work: Work) -> Iterator[dict[str, Any]]:
    for part in _FILE_START.split(patch.lstrip())[1:]:
        header, _, rest = part.partition("\n")
        path = header.rpartition(" b/")[2] or header
        edited = (file for file in work.files if f"/{file.path}".endswith(f"/{path}"))
        steps = tuple(step for file in edited for step in file.steps)
        first_hunk = rest.find("\n@@")
        yield _file(path, steps, rest[first_hunk + 1 :].rstrip("\n"))


def _edits_in_calls(view: RunView, work: Work, patch_step: int | None) -> Iterator[dict[str, Any]]:
    """A call holds its edit as JSON, which is hard to read. Handing in the patch is no edit."""
    for file in work.files:
        for change in file.changes:
            step = view.run.steps[change.step]
            if change.diff and step.tool_calls and step.index + 1 != patch_step:
                path, diff = inert(file.path), inert(change.diff)
                yield {"step": step.index, "path": path, "diff": diff, "callsStart": len(step.prose)}


def _edits(file: ChangedFile) -> str:
    """Each edit in turn, under a line that names its step. Empty if the log shows the text of none."""
    if not any(change.diff for change in file.changes):
        return ""
    parts = []
    for change in file.changes:
        heading = f"@@ {change.action} at step {change.step}"
        parts.append(heading + change.diff.removeprefix("@@") if change.diff else heading)
    return "\n".join(parts)


def _file(path: str, steps: tuple[int, ...], diff: str) -> dict[str, Any]:
    """A diff is source code, in which an escaped colour code is no noise."""
    return {"path": inert(path), "steps": steps, "diff": inert(diff)}


def _test(view: RunView, test: SuiteResult) -> dict[str, Any]:
    """It is marked at the step that holds its output."""
    answers = [call.result_step for call in view.run.steps[test.step].tool_calls if call.result_step]
    answers = answers or [min(test.step + 1, view.last)]
    holders = (step for step in (*answers, test.step) if test.ending and test.ending in view.text(step))
    tone, verdict = _VERDICTS[test.passed]
    text = one_line(as_shown(test.ending).strip("=… ") or as_shown(test.command), 200)
    return {"step": next(holders, answers[0]), "tone": tone, "verdict": verdict, "text": text}


def _test_notes(work: Work) -> list[str]:
    if work.files and not work.tests:
        return ["No call ran a known test runner."]
    if work.last_change_tested is not False:
        return []
    return [f"No known test runner ran after the last change, at step {work.last_change}."]
