"""What the HTML report needs of a run itself, packed where the run is: in the worker."""

import base64
import gzip
from collections import Counter
from collections.abc import Sequence
from typing import Any

from safari.judging.subject import PAIRS
from safari.masking import DEFAULT_MASK, Mask
from safari.reports.html.shown_text import as_shown, mark_of
from safari.reports.html.work_data import request_data, work_data
from safari.reports.json_lines import encode
from safari.reports.summary import summarise
from safari.reports.summary.model import Item, RunSummary
from safari.reports.summary.scoring import peaks
from safari.reports.wording import dotted, inert
from safari.results import Result
from safari.scoring.result import RiskResult
from safari.text.excerpts import one_line
from safari.toolbox.view import RunView
from safari.trajectory import Run

_SPARKLINE_POINTS = 40
_MOST_LANES = 8


def page_data(
    run: Run,
    result: Result,
    risk: RiskResult | None,
    mask: Mask = DEFAULT_MASK,
    grader_log: str | None = None,
) -> bytes:
    return summary_data(run, summarise(result), mask, grader_log, risk, _alarm(result))


def summary_data(
    run: Run,
    summary: RunSummary,
    mask: Mask,
    grader_log: str | None = None,
    risk: RiskResult | None = None,
    alarms: Sequence[Item] = (),
) -> bytes:
    """Three lines: a small risk curve's points, its sentence, and the script's JSON, gzipped, in Base64."""
    view, items = RunView(run, mask), summary.items
    quotes = dict.fromkeys(quote for item in items for quote in item.quotes_in_order())
    grader_quotes = dict.fromkeys(quote for item in items for quote in item.grader_quotes)
    grader = view.mask(grader_log or "")
    exit_codes = {step.index: each.exit_code for step in run.steps for each in step.results if each.exit_code}
    speakers: dict[tuple[str, str], int] = {}
    data = {
        "task": as_shown(view.mask("" if run.format == PAIRS else run.task)),
        "instructions": as_shown(view.mask(run.instructions)),
        "texts": [as_shown(view.text(step.index)) for step in run.steps],
        "speakerOf": [speakers.setdefault((step.agent, step.role), len(speakers)) for step in run.steps],
        "sources": [inert(view.mask(step.source_id or "")) for step in run.steps],
        "errors": [step.index for step in run.steps if step.is_error or step.index in exit_codes],
        "exitCodes": {str(step): code for step, code in exit_codes.items()},
        "marks": [mark_of(quote, view.text(quote.step)) for quote in quotes],
        "grader": as_shown(grader),
        "graderMarks": [mark_of(each, grader) for each in grader_quotes if each.quote in grader],
        "pins": [pin for item in [*alarms, *items] for pin in _pins(item)],
        "ledTo": sorted({step for item in (summary.ranked or items)[:1] for step in item.led_to}),
        "hasTimeline": run.format != PAIRS and bool(run.steps),
        "risks": risk.steps.risks.round(3).tolist() if risk else None,
        "threshold": risk.alarm.threshold if risk else None,
        "riskDescription": risk.description if risk else "",
        "riskCaveat": _caveat(risk) if risk else "",
        "read": None if summary.steps_read == [[0, view.last]] else summary.steps_read,
    }
    data |= _lanes(view, list(speakers)) | request_data(view) | work_data(view)
    packed = base64.b64encode(gzip.compress(encode(data), compresslevel=5, mtime=0))
    return (f"{_sparkline(risk)}\n{risk.description}\n" if risk else "\n\n").encode() + packed


def _caveat(risk: RiskResult) -> str:
    if not risk.signals["repetition"]:
        return "no agent turn to score"
    return "extrapolated" if risk.extrapolated else ""


def _sparkline(risk: RiskResult) -> str:
    """SVG points in a box of 100 by 26."""
    risks = peaks(risk.steps.risks, _SPARKLINE_POINTS).round(2).tolist()
    risks = risks * 2 if len(risks) == 1 else risks
    return " ".join(f"{100 * i / (len(risks) - 1):.0f},{25 - 24 * x:.0f}" for i, x in enumerate(risks))


def _alarm(result: Result) -> list[Item]:
    """Only `score` pins the alarm: under the other commands the curve is no part of the result."""
    if not isinstance(result, RiskResult) or result.first_alarm_step is None:
        return []
    return [Item("", "alarm", "doubt", result.first_alarm_step, title="the risk first passed the threshold")]


def _pins(item: Item) -> list[dict[str, Any]]:
    if item.step is None:
        steps = [quote.step for quote in item.quotes_in_order()[:1] if item.tone == "bad"]
    else:
        steps = [item.step] if item.label else []
    pin = {
        "label": item.label,
        "badge": item.remark if item.label == "?" else item.label,  # in the step's own header
        "tone": item.tone,
        "title": inert(one_line(dotted(item.agent, item.title, item.remark), 120)),
    }
    return [pin | {"step": step, "last": item.last_step or step} for step in steps]


def _lanes(view: RunView, speakers: list[tuple[str, str]]) -> dict[str, Any]:
    """The timeline's lanes: the busiest agents in order of appearance, any others, then all tools."""
    turns = Counter(step.agent for step in view.run.steps if step.role != "tool")
    busiest = {agent for agent, _ in turns.most_common(_MOST_LANES - (len(turns) > _MOST_LANES))}
    own = {agent: lane for lane, agent in enumerate(agent for agent in turns if agent in busiest)}
    lanes = [inert(one_line(view.mask(agent), 60)) for agent in own]
    if len(turns) > len(own):
        lanes.append(f"{len(turns) - len(own):,} others")
    tool_lane = len(lanes) if any(role == "tool" for _, role in speakers) else None
    return {
        "lanes": lanes if tool_lane is None else [*lanes, "tools"],
        "toolLane": tool_lane,
        "speakers": [
            {
                "name": inert(one_line(view.mask(agent), 60)),
                "role": role,
                "lane": tool_lane if role == "tool" else own.get(agent, len(own)),
            }
            for agent, role in speakers
        ],
    }
