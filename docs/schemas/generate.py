"""Write each command's JSON Schema from its result types: `make schemas`.

The comment at the end of a field's line becomes its description.
"""

import ast
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

import safari

Schema = dict[str, Any]
FOLDER = Path(__file__).parent
_OF_A_RUN = "results:OutcomeJson"
_NULL, _TEXT, _EMPTY, _NOT_EMPTY = {"type": "null"}, {"type": "string"}, {"maxItems": 0}, {"minItems": 1}


@dataclass(frozen=True)
class Output:
    description: str
    types: dict[str, str]  # statuses, and the types of the keys that go with them; both separated by spaces
    rules: dict[str, Schema] = field(default_factory=dict)  # what else holds of the keys, by status


def _each_run(types: dict[str, str], **rules: Schema) -> Output:
    own = {statuses: f"{_OF_A_RUN} {names}" for statuses, names in types.items()}
    others = {"error": _OF_A_RUN, "skipped": f"{_OF_A_RUN} results:SkippedJson"}
    return Output("One line for each run. Steps count from 0.", own | others, rules)


_UNVERIFIED = {"items": {"properties": {"verified": {"const": False}}}}
_FIRST_VERIFIED = {"prefixItems": [{"properties": {"verified": {"const": True}, "evidence": _NOT_EMPTY}}]}

OUTPUTS = {
    "investigate": _each_run(
        {
            "attributed suspects no_fault inconclusive": "investigation.result:InvestigationJson",
            "not_the_agent unscored": "investigation.result:InvestigationJson",
            "ok": "investigation.result:DryRunJson",
        },
        attributed={"engine": {"const": "llm"}, "cause": _TEXT, "faults": _NOT_EMPTY | _FIRST_VERIFIED},
        suspects={"engine": {"const": "offline"}, "cause": _TEXT, "faults": _NOT_EMPTY | _UNVERIFIED},
        no_fault={"engine": {"const": "llm"}, "faults": _EMPTY, "evidence": _NOT_EMPTY},
        inconclusive={"reason": _TEXT, "cause": _NULL, "faults": _UNVERIFIED},
        unscored={"engine": {"const": "mcp"}, "claims": _EMPTY, "faults": _UNVERIFIED},
        ok={"faults": _EMPTY},
    ),
    "record": Output(
        "One line. With --suite, it has `runs`.",
        {
            "ok inconclusive": "replaying.result:RecordingJson",
            "inconclusive ok": "suites.result:SuiteRecording",
        },
    ),
    "replay": Output(
        "One line. Steps count from 0.",
        {"confirmed not_confirmed inconclusive ok": f"{_OF_A_RUN} replaying.result:ReplayJson"},
        {
            "confirmed": {"step": {"type": "integer"}, "confirmation": {"type": "object"}},
            "not_confirmed": {"step": _NULL, "reason": _TEXT},
            "inconclusive": {"reason": _TEXT},
        },
    ),
    "fix": Output(
        "One line.",
        {"fixed no_fix inconclusive ok": "fixing.result:Fix"},
        {
            "fixed": {"diff": _TEXT, "pass_rate": {"type": "object"}, "regressed": _EMPTY},
            "no_fix": {"diff": _NULL, "reason": _TEXT},
            "inconclusive": {"diff": _NULL, "reason": _TEXT},
        },
    ),
    "pin": Output(
        "One line. Steps count from 0.",
        {"ok inconclusive": f"{_OF_A_RUN} checks.proposal:PinJson"},
        {
            "ok": {"check": {"type": "object"}, "proposals": _NOT_EMPTY},
            "inconclusive": {"check": _NULL, "reason": _TEXT, "added": {"const": False}},
        },
    ),
    "check": _each_run(
        {"ok violated inconclusive": "checks.result:CheckResultJson"},
        ok={"violations": _EMPTY, "undecided": _EMPTY},
        violated={"gate_tripped": {"const": True}, "violations": _NOT_EMPTY},
        inconclusive={"violations": _EMPTY, "undecided": _NOT_EMPTY},
    ),
    "score": _each_run({"ok": "scoring.result:ScoreJson scoring.follow:FollowJson"}),
    "judge": _each_run(
        {"ok inconclusive": "judging.verdicts:JudgementJson"},
        inconclusive={"score": _NULL, "reason": _TEXT, "dimensions": {"additionalProperties": _NULL}},
    ),
    "show": _each_run({"ok": "toolbox.browsing:ShowJson"}),
    "search": _each_run({"ok": "toolbox.browsing:SearchJson"}),
    "verify": Output(
        "One line for each result in the report, except its errors.",
        {"ok differs": f"{_OF_A_RUN} investigation.verify:Verification"},
        {
            "ok": {"gate_tripped": {"const": False}, "differences": _EMPTY},
            "differs": {"gate_tripped": {"const": True}, "differences": _NOT_EMPTY},
        },
    ),
    "causes": Output("One line.", {"ok inconclusive incomplete": "triage.result:Causes"}),
    "compare": Output("One line.", {"ok inconclusive incomplete": "triage.compare_result:VersionComparison"}),
    "fit": Output("One line.", {"ok": "fitting.risk.fit:Fit"}),
    "questions": Output(
        "One line: the rubric, and how it was made.", {"ok": "optimizing.generation:GeneratedJson"}
    ),
    "optimize": Output(
        "One line.",
        {"ok inconclusive": "optimizing.optimization:OptimizationJson"},
        {"ok": {"reason": _NULL}, "inconclusive": {"reason": _TEXT}},
    ),
    "learn-credit": _each_run(
        {"ok inconclusive": "learning.credit.result:CreditJson"},
        ok={"advantage": {"type": "number"}, "group": {"type": "object"}},
        inconclusive={"advantage": _NULL, "steps": _EMPTY, "reason": _TEXT},
    ),
    "learn-critiques": Output(
        "One line. Steps count from 0.", {"ok inconclusive": "learning.critiques.result:CritiquesJson"}
    ),
    "learn-synthesize": Output("One line.", {"ok": "learning.synthesis.engine:Synthesis"}),
    "learn-train": Output("One line.", {"ok": "learning.training.result:Training"}),
    "bench-attribution": Output(
        "One line for each labelled set.", {"ok error": "bench.attribution.measure:SetReportJson"}
    ),
    "bench-curves": Output("One line.", {"ok inconclusive": "bench.curves.result:CurvesBenchmarkJson"}),
    "bench-risk": Output("One line.", {"ok": "bench.risk.measure:RiskBench"}),
    "bench-shots": Output(
        "One line.",
        {"ok inconclusive": "bench.shots.result:ShotsBenchmark"},
        {"ok": {"reason": _NULL}, "inconclusive": {"reason": _TEXT, "hypothesis": _NULL, "effects": _EMPTY}},
    ),
    "bench-judge": Output(
        "One line for each file.", {"ok inconclusive": "bench.judge.measure:JudgeBenchmarkJson"}
    ),
}

# What ties one key to another, whatever the status.
_ERROR_HAS_ITS_KEY = {
    "if": {"properties": {"status": {"const": "error"}}},
    "then": {"required": ["error"]},
    "else": {"not": {"required": ["error"]}},
}
_FURTHER_RULES = {
    "judge": {
        "dependentRequired": {"dry_run": ["estimate"]},
        "if": {"properties": {"status": {"const": "ok"}}, "not": {"required": ["dry_run"]}},
        "then": {"properties": {"score": {"type": "number"}, "questions": _NOT_EMPTY}},
    },
    "score": {
        "if": {"required": ["event"], "properties": {"event": {"const": "alarm"}}},
        "then": {"properties": {"first_alarm_step": {"type": "integer"}}},
    },
}


def _figure(least: int) -> Schema:
    return {"properties": {key: {"minimum": least, "maximum": 1} for key in ("value", "low", "high")}}


def _keys(names: str) -> Schema:
    return {"propertyNames": {"enum": names.split()}, "required": []}


# What holds of a field beyond its type.
_METHODS = (
    "safari whole_log step_by_step offline offline_out_of_fold "
    "uniform_random constant_from_start constant_from_end"
)
_NARROWER = {
    "GeneratedJson.questions": _NOT_EMPTY,
    "Row.method": {"enum": _METHODS.split()},
    **{f"Row.{key}": _figure(0) for key in ("top1", "top3", "within1", "agent")},
    **{f"Agreement.{key}": _figure(-1) for key in ("spearman", "pearson", "kendall")},
    "ShotsBenchmark.left_out": {"required": []},
    "Comparison.methods": _keys("questions single_rating bigram_overlap"),
    "GroupFigures.scores": _keys(
        "risk risk_out_of_fold risk_other_domains fitted tracer tracer_tuned length"
    ),
}


@cache
def _comments() -> dict[str, dict[str, str]]:
    """By class, the comment on each field, inherited fields included."""
    own: dict[str, dict[str, str]] = {}
    bases: dict[str, list[str]] = {}
    for path in sorted(Path(safari.__file__).parent.rglob("*.py")):
        lines = (source := path.read_text(encoding="utf-8")).split("\n")
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef):
                bases.setdefault(node.name, []).extend(map(ast.unparse, node.bases))
                for each in (each for each in node.body if isinstance(each, ast.AnnAssign)):
                    _, has_one, comment = lines[each.end_lineno - 1].rpartition("  # ")
                    if has_one and not comment.startswith(("type:", "noqa", "fmt:")):
                        own.setdefault(node.name, {})[ast.unparse(each.target)] = comment

    def of(name: str) -> dict[str, str]:
        inherited = (of(base) for base in bases.get(name, ()) if base != name)
        return {key: text for found in (*inherited, own.get(name, {})) for key, text in found.items()}

    return {name: of(name) for name in bases}


def _described(schema: Schema) -> Schema:
    """An object's keys are always written, so those with a default are required too."""
    name = schema.pop("title")
    comments = _comments().get(name, {})
    for key, part in schema.get("properties", {}).items():
        if part.pop("default", ...) is not ...:
            schema["required"].append(key)
        part |= _NARROWER.get(f"{name}.{key}", {})
        for option in part.get("anyOf", [part]):
            if "enum" in option.get("propertyNames", {}):  # a dict with known keys: list them
                keys, value = option.pop("propertyNames")["enum"], option.pop("additionalProperties")
                option["properties"] = dict.fromkeys(keys, value)
                option.setdefault("required", keys)
        if key in comments:
            part["description"] = comments[key]
    return schema


def _references(part: Any) -> Iterator[str]:
    if isinstance(part, dict) and "$ref" in part:
        yield part["$ref"].rpartition("/")[2]
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _references(inner)


def schema_of(command: str) -> Schema:
    output = OUTPUTS[command]
    types = [[resolve_name(f"safari.{name}") for name in names.split()] for names in output.types.values()]
    _, parts = msgspec.json.schema_components([each for own in types for each in own])
    parts = {name: _described(part) for name, part in parts.items()}
    properties: Schema = {}
    shapes = []
    for statuses, own in zip(output.types, types, strict=True):
        objects = [parts[each.__name__] for each in own]
        for each in objects:
            properties |= {key: part for key, part in each["properties"].items() if key not in properties}
        required = sorted({key for each in objects for key in each["required"]})
        shapes.append({"properties": {"status": {"enum": statuses.split()}}, "required": required})
    properties["status"] = {"enum": list(dict.fromkeys(" ".join(output.types).split()))}
    used = list(dict.fromkeys(_references(properties)))
    for name in used:
        used += [inner for inner in dict.fromkeys(_references(parts[name])) if inner not in used]
    rules = [
        {"if": {"properties": {"status": {"const": status}}}, "then": {"properties": keys}}
        for status, keys in output.rules.items()
    ]
    further = ["error" in properties and _ERROR_HAS_ITS_KEY, _FURTHER_RULES.get(command)]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"safari {command.replace('-', ' ')} --json",
        "description": output.description,
        "type": "object",
        "properties": properties,
        "allOf": [{"anyOf": shapes}, *rules, *filter(None, further)],
        "$defs": {name: parts[name] for name in sorted(used)},
    }


def text_of(command: str) -> str:
    return json.dumps(schema_of(command), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    for name in OUTPUTS:
        (FOLDER / f"{name}.json").write_text(text_of(name), encoding="utf-8")
