"""docs/schemas against the real command, and docs/python.md against the real API."""

import json
import re
import runpy
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import safari
from safari.cli.app import COMMANDS, GROUPS, build
from support.investigations import AGREE, EXAMPLES, INVOICE, solver, submit, write_log
from support.judging import by_question, served, verdict, write_rows
from support.provider import Provider, status
from support.risk_runs import labelled_set, refund, write_set
from support.scripted import all_text, call, calls, refusal

DOCS = Path(__file__).parents[1] / "docs"
SCHEMAS = {path.stem: json.loads(path.read_text()) for path in sorted((DOCS / "schemas").glob("*.json"))}
PAIRS = [{"input": f"guest{n}", "output": f"Hello guest{n}", "scores": {"overall": n}} for n in range(6)]
MISSING = object()


def closed(schema):
    """A copy in which each object allows only the keys that it lists."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    is_object = "properties" in schema and "type" in schema  # conditions have no type, and stay open
    copy = {key: closed(part) for key, part in schema.items()}
    return copy | {"additionalProperties": False} if is_object else copy


@cache
def validator(name, *, strict):
    return Draft202012Validator(closed(SCHEMAS[name]) if strict else SCHEMAS[name])


def changed(record, place, value):
    """A copy with the value at a place such as `faults.0.step`."""
    copy = json.loads(json.dumps(record))
    *way, last = [int(key) if key.isdigit() else key for key in place.split(".")]
    if value is MISSING:
        del reduce(getitem, way, copy)[last]
    else:
        reduce(getitem, way, copy)[last] = value
    return copy


def assert_rejected(name, record, changes):
    for place, value in changes.items():
        assert not validator(name, strict=False).is_valid(changed(record, place, value)), place


@pytest.fixture
def output(cli, tmp_path, monkeypatch):
    """The records of a command, each held against its schema. `script` is the model's."""
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "run.jsonl")
    write_rows(tmp_path / "pairs.jsonl", PAIRS)
    (tmp_path / "broken.json").write_text('{"messages": [')

    def invoke(name, *arguments, script=None, statuses=("ok",)):
        arguments = (*name.split("-"), *arguments, "--json")
        if script is None:
            done = cli(*arguments)
        else:
            with Provider(script) as provider:
                done = cli(*arguments, *served(provider), "--no-cache")
        assert {record["status"] for record in done.records} == set(statuses), done.err
        errors = [error for one in done.records for error in validator(name, strict=True).iter_errors(one)]
        assert [f"{name}.json, {error.json_path}: {error.message}" for error in errors] == []
        first = done.records[0]
        later = changed(first, "added_later", 1)
        validator(name, strict=False).validate(later)
        assert not validator(name, strict=True).is_valid(later)
        assert_rejected(name, first, {"schema_version": 2, "status": "fine", "warnings": MISSING})
        return done.records

    return invoke


def test_each_command_with_json_output_has_a_schema_that_the_manual_links():
    commands, page = build().commands, (DOCS / "json.md").read_text()
    with_json = {name for name in COMMANDS if any("--json" in p.opts for p in commands[name].params)}
    assert set(SCHEMAS) == with_json | {f"{group}-{name}" for group in GROUPS for name in GROUPS[group]}
    assert all(f"(schemas/{name}.json)" in page for name in SCHEMAS)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_valid_self_contained_and_open_to_new_keys(name):
    schema, text = SCHEMAS[name], json.dumps(SCHEMAS[name])
    Draft202012Validator.check_schema(schema)
    assert schema["$schema"] == Draft202012Validator.META_SCHEMA["$id"]
    assert set(re.findall(r'"\$ref": "(.*?)"', text)) == {f"#/$defs/{part}" for part in schema["$defs"]}
    assert '"$id"' not in text and 'Properties": false' not in text


def test_the_schemas_are_those_of_the_result_types():
    generator = runpy.run_path(str(DOCS / "schemas" / "generate.py"))
    stale = [name for name in SCHEMAS if SCHEMAS[name] != generator["schema_of"](name)]
    assert stale == [], "run: make schemas"


@pytest.mark.parametrize("arguments", [("investigate",), ("score",), ("show",), ("search", "total")])
def test_an_unreadable_file(output, arguments):
    name, *more = arguments
    (record,) = output(name, "broken.json", *more, statuses=["error"])
    assert_rejected(name, record, {"error": MISSING, "error.kind": "odd", "status": "ok"})


@pytest.mark.parametrize("arguments", [("investigate",), ("judge", "-q", "Is it paid?")])
def test_a_failed_provider(output, arguments):
    (record,) = output(*arguments, "run.jsonl", script=lambda _: status(401), statuses=["error"])
    assert record["error"]["kind"] == "provider"


def test_investigate_offline(output):
    against = ("--against", EXAMPLES / "passing.jsonl")
    (record,) = output("investigate", EXAMPLES / "run.jsonl", *against, statuses=["suspects"])
    assert record["against"]["step"] is not None
    wrong = {"faults": [], "faults.0.verified": True, "faults.0.step": -1, "faults.0.category": "typo"}
    assert_rejected("investigate", record, wrong | {"status": "attributed", "coverage": MISSING})
    validator("investigate", strict=False).validate(later := changed(record, "faults.0.added_later", 1))
    assert not validator("investigate", strict=True).is_valid(later)
    (same,) = output("investigate", "run.jsonl", "--against", "run.jsonl", statuses=["suspects"])
    assert same["against"]["step"] is None


def test_investigate_with_a_model_and_a_baseline(output):
    notes = call(
        "remember",
        notes="The total is 1,400.",
        hypotheses=[{"step": 3, "summary": "Swapped digits."}],
        ruled_out=[{"step": 1, "reason": "The right invoice."}],
        open_questions=["Who checked?"],
    )
    script = [calls(call("search", pattern="total"), notes), submit(), AGREE]
    Path("earlier.jsonl").touch()
    gate = ("--baseline", "earlier.jsonl", "--fail-on", "new")
    (record,) = output("investigate", "run.jsonl", *gate, script=script, statuses=["attributed"])
    assert all(record[key] for key in ("is_new", "gate_tripped", "claims", "ruled_out"))
    assert record["memory"]["hypotheses"] and record["memory"]["searches"]
    wrong = {"faults.0.evidence": [], "faults.0.evidence.0.start": MISSING, "faults.0.confidence": 90}
    assert_rejected("investigate", record, wrong | {"usage.cost": "0", "status": "no_fault"})


def test_investigate_without_a_fault_or_an_answer(output):
    success = call("submit", faults=[], evidence=[{"step": 4, "quote": "I paid 4100"}])
    (cleared,) = output("investigate", "run.jsonl", script=[success, AGREE], statuses=["no_fault"])
    assert_rejected("investigate", cleared, {"evidence": []})
    (refused,) = output("investigate", "run.jsonl", script=lambda _: refusal(), statuses=["inconclusive"])
    assert_rejected("investigate", refused, {"reason": None})


@pytest.mark.parametrize("arguments", [("investigate",), ("judge", "-q", "Is it paid?")])
def test_a_dry_run(output, arguments):
    (record,) = output(*arguments, "run.jsonl", "--dry-run", script=[])
    assert_rejected(arguments[0], record, {"estimate": MISSING, "dry_run": MISSING})


def test_score(output):
    (record,) = output("score", refund("stuck").write(Path("stuck.jsonl")), "--fail-above", 0)
    assert record["episodes"] and record["critical_turns"] and record["gate_tripped"]
    assert_rejected("score", record, {"risk": 1.5, "steps.0.risk": None, "signals.user_gap": MISSING})
    (bare,) = output("score", write_log(Path("task.jsonl"), INVOICE[:1]), "--false-alarms", 1e-9)
    assert (bare["tracer"], bare["alarm"]["threshold"]) == (None, None)


def test_score_follow(output):
    log = refund("stuck").write(Path("stuck.jsonl"))
    alarm, end = output("score", log, "--follow", "--idle", 0, "--false-alarms", 0.5)
    assert (alarm["event"], end["event"]) == ("alarm", "end")
    assert_rejected("score", alarm, {"event": "start", "first_alarm_step": None})


def test_judge(output):
    script = by_question({"Is it paid?": verdict("yes", "I paid 4100"), "Is it right?": verdict("no")})
    asked = ("run.jsonl", "-q", "Is it paid?", "--require", "Is it right?")
    (record,) = output("judge", *asked, script=script)
    assert record["questions"][0]["evidence"] and record["gate_tripped"]
    assert_rejected("judge", record, {"score": None, "questions.0.verdict": "maybe", "dimensions.general": 2})
    (voted,) = output("judge", *asked, "--votes", 3, script=script)
    assert voted["questions"][0]["votes"]["yes"] == 3
    (refused,) = output("judge", *asked, script=lambda _: refusal(), statuses=["inconclusive"])
    assert_rejected("judge", refused, {"score": 0, "dimensions.general": 0, "reason": None})


def test_show_and_search(output):
    (shown,) = output("show", "run.jsonl")
    assert shown["steps"][1]["tool_calls"] and shown["steps"][2]["results"]
    assert_rejected("show", shown, {"steps.0.role": "robot", "steps.0.text": None, "run.sha256": "abc"})
    (found,) = output("search", "run.jsonl", "total", "--limit", 1)
    assert_rejected("search", found, {"matches.0.start": 0.5, "complete": MISSING})


def test_verify(output):
    write_rows(Path("report.jsonl"), output("investigate", "run.jsonl", statuses=["suspects"]))
    (same,) = output("verify", "report.jsonl")
    assert_rejected("verify", same, {"differences": ["The log has changed."]})
    write_log(Path("run.jsonl"), INVOICE[:2])
    (different,) = output("verify", "report.jsonl", statuses=["differs"])
    assert_rejected("verify", different, {"gate_tripped": False})


@pytest.mark.parametrize("arguments", [("fit", "-o", "profile.json"), ("bench-risk",)])
def test_fit_and_bench_risk(output, tmp_path, arguments):
    runs, labels = write_set(tmp_path, labelled_set(48))
    (record,) = output(*arguments, runs, "--labels", labels)
    wrong = {"pooled.scores.fitted.auroc.low": MISSING, "pooled.scores.length.auroc": 0.5}
    assert_rejected(arguments[0], record, wrong)


def test_questions(output):
    question = {"question": "Is the price named?", "dimension": "content", "violation": "It is left out."}
    script = [{"requirements": ["Name the price."]}, {"questions": [question]}]
    (record,) = output("questions", "--task", "Quote a price.", script=script)
    assert_rejected("questions", record, {"questions": [], "questions.0.violation": MISSING})


def learner(request):
    if '{"lessons"' in request.system:
        return {"lessons": ["Say please."]}
    if '{"prompt"' in request.system:
        return {"prompt": "Greet {input}. Say please."}
    if '"verdict"' in request.system:
        return verdict("yes" if "Come in, please" in all_text(request) else "no")
    return "Come in, please." if "Say please" in all_text(request) else "Come in."


def test_optimize(output):
    Path("prompt.txt").write_text("Greet {input}.")
    arguments = ("pairs.jsonl", "--prompt", "prompt.txt", "-q", "Is it polite?")
    (record,) = output("optimize", *arguments, script=learner)
    assert_rejected("optimize", record, {"rounds.0.outcome": "better", "status": "inconclusive"})
    output("optimize", *arguments, "--max-tokens", 0, script=[], statuses=["inconclusive"])


def test_bench_attribution(output):
    Path("labels.csv").write_text("id,step\nrun,3\n")
    arguments = ("bench-attribution", "run.jsonl", "--labels", "labels.csv")
    (record,) = output(*arguments)
    assert_rejected("bench-attribution", record, {"methods.0.top1.value": 50, "status": "error"})
    (asked,) = output(*arguments, script=solver)
    assert asked["methods"][0]["tokens"]
    output(*arguments, script=lambda _: status(401), statuses=["error"])


def test_bench_judge(output):
    def script(request):
        return verdict("yes" if re.search("guest[345]", all_text(request)) else "no", rating=3)

    arguments = ("bench-judge", "pairs.jsonl", "-q", "Is it polite?")
    (record,) = output(*arguments, script=script)
    assert_rejected("bench-judge", record, {"ratings.overall.methods.questions.kendall.value": 2})
    output(*arguments, "--no-rating", script=lambda _: refusal(), statuses=["inconclusive"])


def test_the_python_page_names_the_public_api_and_its_example_prints_what_it_shows(capsys, monkeypatch):
    page = (DOCS / "python.md").read_text()
    assert [name for name in safari.__all__ if not re.search(rf"`(safari\.)?{name}\b", page)] == []
    code, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.chdir(DOCS.parent)
    exec(code, {})
    assert capsys.readouterr().out == shown
