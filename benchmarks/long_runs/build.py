"""Write the benchmark's cases to OUT under neutral names, and their key to KEY. Needs SAFARI_DATA.

OUT/CASE holds the log, case.json (its window), run.txt (numbered steps, for the arm with only a shell) and,
where there is one, the grader's output. OUT/packs lists the cases in packs for one answerer each.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from cases import LARGE_WINDOW, SMALL_WINDOW, Case, all_cases, digest
from desk import Json

from safari.llm import tokens
from safari.readers import read_paths
from safari.trajectory import Run, Step

sys.path.append(str(Path(__file__).parents[1] / "attribution"))
from split import is_locked

PACK_TOKENS = 260_000
PACK_CASES = 14


def message(step: Step) -> Json:
    written: Json = {"role": step.role, "name": step.agent, "content": step.text}
    if step.is_error:
        written["is_error"] = True
    if step.role == "tool" and step.results and step.results[0].call_id:
        written["tool_call_id"] = step.results[0].call_id
    if step.tool_calls:
        written["content"] = step.prose.removesuffix("\n")
        written["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
            for call in step.tool_calls
        ]
    if step.reasoning_end:
        written["reasoning_content"] = step.text[: step.reasoning_end]
        written["content"] = written["content"][step.reasoning_end + 1 :]
    return written


def document(run: Run) -> Json:
    """One plain message for each step, so that every version of safari counts the same steps."""
    if run.format == "who-and-when":
        history = [{"role": "assistant", "name": step.agent, "content": step.text} for step in run.steps]
        return {"question": run.task, "system_prompt": run.instructions, "history": history}
    instructions = {"system": run.instructions} if run.instructions else {}
    return instructions | {"messages": [message(step) for step in run.steps]}


def numbered(run: Run, expected: str | None) -> str:
    head = {"TASK": run.task, "EXPECTED": expected, "INSTRUCTIONS": run.instructions}
    parts = [f"=== {name} ===\n{text}" for name, text in head.items() if text]
    parts += [f"=== STEP {step.index} ({step.role}, {step.agent}) ===\n{step.text}" for step in run.steps]
    return "\n".join(parts) + "\n"


def write(case: Case, folder: Path) -> Json:
    """Returns the case's entry in the key."""
    folder.mkdir(parents=True)
    if case.trial:
        shutil.copytree(case.trial, folder / "trial")
        log = folder / "trial" / Path(case.run.path).relative_to(case.trial)
    else:
        log = folder / f"{folder.name}.json"
        log.write_text(json.dumps(document(case.run)))
    (again,) = read_paths([log])
    if [step.text.split() for step in again.run.steps] != [step.text.split() for step in case.run.steps]:
        sys.exit(f"{log} is not read as {case.source} was")
    if case.grader_log:
        shutil.copyfile(case.grader_log, folder / "grader.txt")
        (folder / "labels.csv").write_text(f"id,passed,grader_log\n{log.name},false,grader.txt\n")
    (folder / "run.txt").write_text(numbered(again.run, case.expected), errors="replace")
    length = sum(map(tokens.count, [case.run.instructions, *(step.text for step in case.run.steps)]))
    is_large = case.trial or (length > 2 * LARGE_WINDOW and not case.stretched_to)
    window = LARGE_WINDOW if is_large else SMALL_WINDOW
    settings = {"log": str(log.relative_to(folder)), "window": window, "expected": case.expected}
    (folder / "case.json").write_text(json.dumps(settings))
    fields = ("group", "source", "steps", "runners_up", "parties", "stretched_to")
    entry = {
        "task": digest(case.task)[:12],
        "locked": is_locked(case.task),
        "tokens": length,
        "window": window,
    }
    return entry | {name: getattr(case, name) for name in fields}


def packs(key: dict[str, Json]) -> dict[str, list[str]]:
    """Groups are mixed, and no pack holds a task twice, since one run would give away the other."""
    named = {}
    for side in ("open", "locked"):
        names = [name for name, entry in key.items() if entry["locked"] == (side == "locked")]
        named |= {f"{side}-huge-{name}": [name] for name in names if key[name]["tokens"] > PACK_TOKENS}
        names = [name for name in names if key[name]["tokens"] <= PACK_TOKENS]
        count = max(sum(key[name]["tokens"] for name in names) // PACK_TOKENS, len(names) // PACK_CASES) + 1
        own: list[list[str]] = [[] for _ in range(count)]
        for name in sorted(names, key=lambda name: -key[name]["tokens"]):
            fitting = [pack for pack in own if all(key[other]["task"] != key[name]["task"] for other in pack)]
            min(fitting, key=lambda pack: sum(key[other]["tokens"] for other in pack)).append(name)
        named |= {f"{side}-{number}": sorted(pack) for number, pack in enumerate(own, 1)}
    return named


def write_lists(folder: Path, lists: dict[str, list[str]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, cases in lists.items():
        (folder / name).write_text("\n".join(cases) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("key", type=Path, help="a folder that answerers do not read")
    options = parser.parse_args()
    if not os.environ.get("SAFARI_DATA"):
        sys.exit("set SAFARI_DATA to the folder of public data sets")
    if options.out.exists():
        sys.exit(f"{options.out} exists already")
    with tempfile.TemporaryDirectory() as scratch:
        cases = all_cases(Path(os.environ["SAFARI_DATA"]), Path(scratch))
        named = {f"r{digest(f'{case.group} {case.source}')[:5]}": case for case in cases}
        key = {name: write(named[name], options.out / name) for name in sorted(named)}
    groups = defaultdict(list)
    for name, entry in key.items():
        groups[entry["group"] + str(entry["stretched_to"] or "")].append(name)
    write_lists(options.out / "packs", packs(key))
    write_lists(options.key / "groups", groups)
    (options.key / "key.json").write_text(json.dumps(key, indent=1))
    print("| Group | Runs | Locked | Tokens: least, median, most | Total |\n|---|--:|--:|---|--:|")
    for group, names in sorted(groups.items()):
        sizes, locked = sorted(key[name]["tokens"] for name in names), sum(key[n]["locked"] for n in names)
        spread = f"{sizes[0]:,}; {sizes[len(sizes) // 2]:,}; {sizes[-1]:,}"
        print(f"| {group} | {len(names)} | {locked} | {spread} | {sum(sizes):,} |")


if __name__ == "__main__":
    main()
