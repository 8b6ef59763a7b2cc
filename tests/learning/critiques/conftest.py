import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import safari
from support.provider import Provider

SCHEMA = Path(__file__).parents[3] / "docs" / "schemas" / "learn-critiques.json"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def blame():
    """Add to report.jsonl a model's attribution, whose explanation knows how the run ended."""

    def add(path, step, **changes):
        (run,) = safari.load(path)
        quote = {"step": step, "quote": run.steps[step].text[:5], "start": 0, "end": 5}
        fault = {"step": step, "agent": run.steps[step].agent, "evidence": [quote], "verified": True}
        fault |= {"basis": "model", "summary": "CANARY summary", "fix": "CANARY fix"}
        about = {"path": str(path), "id": run.id, "format": run.format, "sha256": run.sha256}
        result = {"schema_version": 1, "run": about | {"steps": len(run.steps)}, "status": "attributed"}
        with Path("report.jsonl").open("a") as report:
            print(json.dumps(result | {"faults": [fault], "cause": "CANARY cause"} | changes), file=report)

    return add


@pytest.fixture
def critiques(cli):
    """Run the command with a scripted teacher. The result gains `entries`, `rows` and `requests`."""
    script = []

    def teach(request):
        return script[0] if len(script) == 1 else script.pop(0)

    def invoke(replies, *flags, as_json=True):
        script[:], asked = replies, len(teacher.requests)
        model = ("--model", "openai/teacher", "--base-url", teacher.url)
        done = cli("learn", "critiques", "report.jsonl", *model, *["--json"] * as_json, *flags)
        if as_json and done.out:
            schema = json.loads(SCHEMA.read_text()) | {"additionalProperties": False}
            Draft202012Validator(schema).validate(done.record)
            done.entries = done.record["entries"]
            done.reasons = [entry["reason"] for entry in done.entries]
        rows = Path("rows.jsonl")
        done.rows = list(map(json.loads, rows.read_bytes().splitlines())) if rows.exists() else []
        done.requests = teacher.requests[asked:]
        return done

    with Provider(teach) as teacher:
        yield invoke
