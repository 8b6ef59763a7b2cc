"""Outcomes of every kind, and reports made of them as the command makes them."""

import base64
import gzip
import json
import re
from contextlib import closing
from dataclasses import replace

from safari.answers.evidence import Evidence
from safari.answers.faults import Category, Fault, RuledOut
from safari.errors import InputError
from safari.investigation.result import Coverage, Investigation
from safari.judging.rubric import Question
from safari.judging.verdicts import Answer, Judgement
from safari.reports.html.run_data import page_data
from safari.results import Failure, Outcome, RunInfo
from safari.scoring.engine import ScoreSettings, score
from support.investigations import run_of

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
HOSTILE = (
    '</script></style></title>"><img src="x.png" onerror="alert(1)"><script>alert(2)</script> ]]> <!-- &amp; '
    "[link](page.html) ![image](x.png) www.example.invalid https://example.invalid a@example.invalid "
    "@octocat #12 :smile: $x$ $style `tick` ``` | cell \\| **bold** _slant_ ~~gone~~ [^1] "
    "[[ATTACHMENT|x.png]]\n\n# Heading\n| a | b |\n</details> \x00\x1b[31m\u202e\ud800\uffff end"
)


def quote(run, step, text):
    start = run.steps[step].text.index(text)
    return Evidence(step, text, start, start + len(text))


def fault(step=0, *evidence, **changes):
    fields = {"agent": "worker", "category": Category.WRONG_PLAN, "summary": "Went wrong.", "fix": "Mend it."}
    return Fault(step, None, evidence=evidence, **fields | {"confidence": 0.9, "verified": True} | changes)


def investigation(*faults, status="attributed", read=((0, 0),), **fields):
    coverage = Coverage(1, 1, [list(span) for span in read])
    return Investigation(status, "llm", coverage, 100, faults, model="openai/scripted", **fields)


def judgement(*verdicts):
    answers = (Answer(Question(f"Is point {n} met?"), one, f"Reason {n}.") for n, one in enumerate(verdicts))
    return Judgement(tuple(answers), "openai/scripted")


def outcome(result, run=None, name="run.jsonl", **fields):
    """With a run, it also carries what the HTML report shows of it."""
    info = RunInfo(name, None, "openai-chat", len(run.steps) if run else 1)
    return Outcome(
        info, result, attachment=run and page_data(run, result, score(run, ScoreSettings())), **fields
    )


def unreadable(message="line 3 is not JSON", name="broken.jsonl"):
    return Outcome(RunInfo(name), failure=Failure.of(InputError(message)))


def hostile_outcomes(text=HOSTILE):
    """`text` in every field that a log or a model fills."""
    run = replace(run_of(text, task=text), instructions=text)
    run.steps[0].agent = run.steps[0].source_id = text
    whole = quote(run, 0, text)
    blamed = fault(0, whole, agent=text, summary=text, fix=text, tool=text)
    judged = Judgement((Answer(Question(text, text), "no", text, (whole,)),), text, text)
    return [
        outcome(investigation(blamed, ruled_out=(RuledOut(0, text),)), run, text, gate_tripped=True),
        outcome(investigation(blamed, status="inconclusive", reason=text), run, text, warnings=(text,)),
        outcome(judged, run, text),
        unreadable(text, text),
    ]


def packed_runs(path):
    blocks = re.findall(r'octet-stream">([^<]*)<', path.read_text(encoding="utf-8"))
    return [json.loads(gzip.decompress(base64.b64decode(block))) for block in blocks]


def write(kind, path, outcomes, command="investigate"):
    with closing(kind(command)) as report:
        for one in outcomes:
            report.add(one)
        report.write(path)
    return path
