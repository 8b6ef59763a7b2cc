"""One arm of the benchmark: safari investigates the cases, in threads of one process, through relay.py.

Answers go to FOLDER/ARM/answers.jsonl, beside the relay's requests. Cases answered there are skipped.
"""

import argparse
import json
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from desk import Json
from relay import HOST, PORT, case_names, command

PATIENCE_SECONDS = 86_400
TOKEN_BUDGET = 50_000_000  # for each run, so that no sweep is cut short


def investigate(folder: Path, options: argparse.Namespace) -> Json:
    import safari

    case = json.loads((folder / "case.json").read_text())
    is_trial = (folder / "trial").is_dir() and not options.trials_as_logs
    settings = {
        "model": "openai/relay",
        "base_url": f"http://{HOST}:{PORT}/{options.arm}/{folder.name}/v1",
        "context_window": case["window"],
        "timeout": PATIENCE_SECONDS,
        "max_tokens": TOKEN_BUDGET,
        "cache_dir": options.folder / options.arm / "cache",  # so that a stopped arm resumes
        "expected": case["expected"],
        "use_grader": (folder / "labels.csv").exists(),
    }
    if settings["use_grader"] and not is_trial:
        settings["labels"] = folder / "labels.csv"
    result = safari.investigate(folder / ("trial" if is_trial else case["log"]), **settings | options.set)
    report = result.to_json()
    faults = report["faults"]
    return {
        "status": result.status,
        "steps": [fault["step"] for fault in faults],
        "party": report.get("party") or (faults[0].get("party") if faults else None),
        "report": report,
    }


def answered(path: Path) -> set[str]:
    answers = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {answer["case"] for answer in answers if answer["status"] != "error"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the folder that build.py wrote")
    parser.add_argument("folder", type=Path, help="the folder that relay.py serves")
    parser.add_argument("arm", help="a name for this arm")
    parser.add_argument("names", nargs="+", help="cases, or files of their names")
    parser.add_argument(
        "--safari", type=Path, help="the command of another installation, to run in its place"
    )
    parser.add_argument("--trials-as-logs", action="store_true", help="for versions that read no job folders")
    parser.add_argument("--set", type=json.loads, default={}, help="more keywords for investigate, as JSON")
    options = parser.parse_intermixed_args()
    if options.safari and options.safari.absolute().parent != Path(sys.executable).parent:
        python = options.safari.absolute().with_name("python")
        os.execv(python, [python, *sys.argv])

    path = options.folder / options.arm / "answers.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    done, writing = answered(path), threading.Lock()
    names = [name for name in case_names(options.names) if name not in done]
    command("mark", arm=options.arm, cases=sorted(done), finished=True)
    command("mark", arm=options.arm, cases=names, finished=False)

    def work(name: str) -> None:
        try:
            answer = investigate(options.cases / name, options)
        except Exception:  # it counts as a miss, and the other runs go on
            answer = {"status": "error", "steps": [], "party": None, "error": traceback.format_exc()}
        with writing, path.open("a") as file:
            print(json.dumps({"case": name} | answer), file=file)
            print(name, answer["status"], flush=True)
        command("mark", arm=options.arm, cases=[name], finished=True)

    import safari

    print(f"{len(names)} runs, with {safari.investigate.__module__} of {Path(safari.__file__).parent}")
    with ThreadPoolExecutor(len(names) or 1) as pool:
        list(pool.map(work, names))


if __name__ == "__main__":
    main()
