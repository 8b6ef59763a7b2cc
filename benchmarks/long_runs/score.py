"""Score the arms against the key. An arm is a folder with answers*.jsonl, and may cover only some cases.

Each answer has `case`, `steps` (best first), `party` and `status`. Later arms are compared with the first, on
the cases that both answered. Intervals are 95%: Wilson's for a share, and a bootstrap over tasks otherwise.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from desk import Json

from safari.llm import tokens
from safari.stats.intervals import Interval, bootstrap, wilson

FAILED_GROUPS = ("people", "terminal", "session", "stretched")


@dataclass(frozen=True)
class Row:
    title: str
    applies: Callable[[Json], bool]  # to an entry of the key
    holds: Callable[[Json, Json], bool]  # of an entry and its answer


def has_step(entry: Json) -> bool:
    return bool(entry["steps"])


def has_agent_step(entry: Json) -> bool:
    """Where another party is at fault, it is right to name none of the agent's steps."""
    return has_step(entry) and "agent" in (entry["parties"] or ["agent"])


def is_first(entry: Json, answer: Json) -> bool:
    return any(step in entry["steps"] for step in answer["steps"][:1])


def is_in_three(entry: Json, answer: Json) -> bool:
    return any(step in entry["steps"] for step in answer["steps"][:3])


def is_near(entry: Json, answer: Json) -> bool:
    return any(step in entry["steps"] + entry["runners_up"] for step in answer["steps"][:1])


def names_party(entry: Json, answer: Json) -> bool:
    return answer.get("party") in entry["parties"]


def has_status(*statuses: str) -> Callable[[Json, Json], bool]:
    return lambda _, answer: answer["status"] in statuses


def is_five_windows(entry: Json) -> bool:
    return has_agent_step(entry) and entry["tokens"] >= 5 * entry["window"]


ROWS = (
    Row("Labelled step first", has_agent_step, is_first),
    Row("Labelled step in the three", has_agent_step, is_in_three),
    Row("First, at five windows and more", is_five_windows, is_first),
    Row("First or a runner-up, whoever is at fault", has_step, is_near),
    Row("The party, on failed trials of the job", lambda entry: entry["group"] == "job", names_party),
    Row("The party, on other runs", lambda entry: has_step(entry) and bool(entry["parties"]), names_party),
    Row("Failed runs cleared", has_step, has_status("no_fault")),
    Row("Passing runs accused", lambda entry: entry["group"] == "passing", has_status("attributed")),
    Row("Inconclusive, or an error", lambda _: True, has_status("inconclusive", "error")),
)


def lines_of(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().split("\n") if line.strip()]


def input_tokens(request: Json) -> int:
    """In cl100k_base: every message and tool definition, each time that it is sent."""
    texts = [json.dumps(request[name]) for name in ("tools", "response_format") if request.get(name)]
    for message in request["messages"]:
        content = message.get("content") or ""
        texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        texts += [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    return sum(map(tokens.count, texts))


def read_arm(folder: Path) -> dict[str, Json]:
    """The last answer to each case, with the input tokens and whether each conversation had a fresh model."""
    answers = {
        each["case"]: each for path in sorted(folder.glob("answers*.jsonl")) for each in lines_of(path)
    }
    for case, answer in answers.items():
        answer.setdefault("status", "attributed" if answer["steps"] or answer.get("party") else "no_fault")
        if (path := folder / f"{case}.jsonl").exists():
            calls = lines_of(path)
            answer["input"] = sum(input_tokens(call["request"]) for call in calls)
            answer["fresh"] = all(call["fresh"] for call in calls)
    return answers


def over_tasks(tops: list[int], bottoms: list[int], entries: list[Json]) -> Interval | None:
    """The ratio of two sums."""
    top, bottom, tasks = np.array(tops), np.array(bottoms), [entry["task"] for entry in entries]
    return bootstrap(lambda at: top[at].sum() / bottom[at].sum(), len(entries), groups=tasks)


def share(row: Row, key: dict[str, Json], arm: dict[str, Json]) -> str:
    hits = [row.holds(entry, arm[case]) for case, entry in key.items() if case in arm and row.applies(entry)]
    found = wilson(sum(hits), len(hits))
    return f"{sum(hits)}/{len(hits)} {found.value:.0%} ({found.low:.0%} to {found.high:.0%})" if hits else ""


def difference(row: Row, key: dict[str, Json], arm: dict[str, Json], base: dict[str, Json]) -> str:
    both = {case: entry for case, entry in key.items() if case in arm and case in base and row.applies(entry)}
    gains = [row.holds(entry, arm[case]) - row.holds(entry, base[case]) for case, entry in both.items()]
    found = over_tasks([100 * gain for gain in gains], [1] * len(gains), list(both.values()))
    if found is None:
        return ""
    tally = f"won {gains.count(1)}, lost {gains.count(-1)} of {len(gains)}"
    return f"{found.value:+.0f} ({found.low:+.0f} to {found.high:+.0f}); {tally}"


def input_share(key: dict[str, Json], arm: dict[str, Json]) -> str:
    """The mean of the runs' ratios, so that one huge run does not decide it."""
    long = {c: e for c, e in key.items() if "input" in arm.get(c, {}) and e["tokens"] > 2 * e["window"]}
    ratios = [arm[case]["input"] / entry["tokens"] for case, entry in long.items()]
    found = over_tasks(ratios, [1] * len(ratios), list(long.values()))
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f}) on {len(ratios)}" if found else ""


def print_table(title: str, key: dict[str, Json], arms: dict[str, dict[str, Json]]) -> None:
    base, *others = arms
    table = [
        [row.title]
        + [share(row, key, arm) for arm in arms.values()]
        + [difference(row, key, arms[name], arms[base]) for name in others]
        for row in ROWS
    ]
    ratios = [input_share(key, arm) for arm in arms.values()]
    table.append(["Input against the run's size, over twice the window", *ratios, *[""] * len(others)])
    head = [title, *arms, *(f"{name} - {base}, in points" for name in others)]
    if filled := [cells for cells in table if any(cells[1:])]:
        print(*(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *filled]), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("key", type=Path, help="key.json")
    parser.add_argument("arms", type=Path, nargs="+")
    parser.add_argument("--open", action="store_true", help="leave out the locked third")
    options = parser.parse_args()
    key = json.loads(options.key.read_text())
    key = {case: entry for case, entry in key.items() if not (options.open and entry["locked"])}
    arms = {folder.name: read_arm(folder) for folder in options.arms}
    fresh = {case for arm in arms.values() for case, answer in arm.items() if answer.get("fresh")}
    print_table("All", key, arms)
    print_table("The locked third", {case: entry for case, entry in key.items() if entry["locked"]}, arms)
    print_table("With fresh models in some arm", {case: key[case] for case in key if case in fresh}, arms)
    for group in FAILED_GROUPS:
        print_table(
            f"Group: {group}", {c: entry for c, entry in key.items() if entry["group"] == group}, arms
        )


if __name__ == "__main__":
    main()
