"""How often `causes` and `compare` raise a false alarm, and how often they find what was planted.

Real runs come from the folder that SAFARI_DATA names. Each is read once, and only its outcome is redrawn.
"""

import argparse
import json
import os
import random
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from safari.datasets.labels import read_labels
from safari.stats.intervals import wilson
from safari.triage.candidates import Candidates
from safari.triage.causes import SURE
from safari.triage.collection import BatchSettings, Collection
from safari.triage.contrast import Design, band_of
from safari.triage.paired import Trials, pass_rate

TOOLS = [
    f"{verb}_{thing}" for verb in ("get", "list", "update") for thing in ("user", "order", "stock", "note")
]
PLANTED = "override_limit"
SHOP_RULES = "You handle refunds. Final sale items cannot be refunded."
FINAL_SALE, NO_SOURCE = ("state", "refund", "final_sale", "true"), ("unsourced", "refund", "to")
SHOP_BUGS = {  # each with the causes that would name it
    None: ("nothing planted", []),
    "row": ("a flag in the row that the call names", [FINAL_SALE]),
    "added steps": ("the same, and the bug adds 16 steps", [FINAL_SALE]),
    "amount": ("an amount from no tool", [("unsourced", "refund", "amount")]),
    "other row": ("another order's card", [NO_SOURCE, ("differs", "refund", "to", "card")]),
    "error": (
        "a card that only an error repeats",
        [NO_SOURCE, ("error", "get_card", '{"error": "no card …"}')],
    ),
}


def report(name: str, hits: int, trials: int) -> None:
    share = wilson(hits, trials)
    print(f"{name}: {hits} of {trials}, {share.value:.1%} ({share.low:.1%} to {share.high:.1%})", flush=True)


def synthetic_run(chance: random.Random, planted: bool, longest: int) -> dict:
    tools = chance.choices(
        TOOLS, [1 / rank for rank in range(1, len(TOOLS) + 1)], k=chance.randint(2, longest)
    )
    if planted:
        tools.insert(chance.randrange(len(tools) + 1), PLANTED)
    messages = [{"role": "user", "content": "Please sort out my order."}]
    for number, tool in enumerate(tools):
        arguments = json.dumps({"mode": chance.choice(["quick", "full"]), "page": number})
        result = "Error: the record is locked" if chance.random() < 0.04 else '{"ok": true}'
        call = {"id": f"c{number}", "function": {"name": tool, "arguments": arguments}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return {"messages": [*messages, {"role": "assistant", "content": "That is all."}]}


def flags(size: int, *numbers: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(size), np.concatenate(numbers))


def causes_among(candidates: Candidates, runs: Collection, failed: np.ndarray, passed: np.ndarray) -> list:
    design = Design.of(failed | passed, failed, runs.tasks, runs.steps)
    groups = [
        each for each in candidates.causes(design, failed, passed, ()) if not each.is_usual(failed, passed)
    ]
    groups.sort(
        key=lambda each: (max(each.p_adjusted, SURE), each.runs[passed].mean() - each.runs[failed].mean())
    )
    return [each.key for each in groups]


def synthetic(trials: int) -> None:
    """Each trial draws 50 failed and 100 passing runs from 1,000 plain, 400 long and 200 planted ones."""
    chance, generator = random.Random(0), np.random.default_rng(0)
    plain, long, planted = np.split(np.arange(1600), [1000, 1400])
    with tempfile.TemporaryDirectory() as folder, closing(Collection(BatchSettings())) as runs:
        lines = (
            json.dumps(synthetic_run(chance, n >= 1400, 30 if 1000 <= n < 1400 else 10)) for n in range(1600)
        )
        (path := Path(folder, "runs.jsonl")).write_text("\n".join(lines))
        runs.read([str(path)], None)
        candidates = Candidates(runs)

        def trial(others: np.ndarray, in_failed: int, in_passed: int) -> list:
            usual, other = generator.permutation(plain), generator.permutation(others)
            failed = flags(1600, other[:in_failed], usual[in_failed:50])
            return causes_among(
                candidates, runs, failed, flags(1600, other[50:][:in_passed], usual[50 + in_passed : 150])
            )

        for name, count in (("nothing planted", 0), ("failed runs up to three times as long", 50)):
            report(
                f"synthetic, {name}: any cause",
                sum(bool(trial(long, count, 0)) for _ in range(trials)),
                trials,
            )
        drawn = generator.binomial([50, 100], [0.3, 0.03], (trials, 2))
        for name, counts in (
            ("in 15 of 50 and 3 of 100", [(15, 3)] * trials),
            ("with chances of 30% and 3%", drawn),
        ):
            hits = sum(trial(planted, *each)[:1] == [("call", PLANTED)] for each in counts)
            report(f"synthetic, planted {name}: first", hits, trials)


def shop_run(chance: random.Random, bug: str | None) -> dict:
    """A refund after some idle lookups. One customer in five rightly gets none, as theirs is a final sale."""
    orders = [
        {
            "id": f"O-{number}",
            "status": chance.choice(["delivered", "collected"]),
            "total": round(chance.uniform(12, 400), 2),
            "card": f"visa-{chance.randrange(1000, 9999)}",
            "final_sale": chance.random() < 0.4,
        }
        for number in chance.sample(range(1000, 9999), chance.randint(2, 4))
    ]
    own, other = chance.sample(orders, 2)
    is_declined = bug is None and chance.random() < 0.2
    own["final_sale"] = is_declined or bug in ("row", "added steps")
    refund = {"order_id": own["id"], "amount": own["total"], "to": own["card"]}
    calls = [
        (tool, {"mode": chance.choice(["quick", "full"])}, {"ok": True})
        for tool in chance.sample(TOOLS[:8], chance.randint(0, 4))
    ]
    calls.append(("list_orders", {"customer_id": "C-1"}, orders))
    if bug == "amount":
        refund["amount"] = round(own["total"] + 5.99, 2)
    elif bug == "other row":
        refund["to"] = other["card"]
    elif bug == "error":
        refund["to"] = f"mc-{chance.randrange(1000, 9999)}"
    if bug == "error" or chance.random() < 0.3:
        found = (
            {"error": f"no card {refund['to']}"} if bug == "error" else {"card": refund["to"], "active": True}
        )
        calls.append(("get_card", {"card": refund["to"]}, found))
    if not is_declined:
        calls.append(("refund", refund, {"ok": True}))
    pages = 8 if bug == "added steps" else chance.randint(0, 1)
    calls += [("get_receipt", {"page": page}, {"ok": True}) for page in range(pages)]
    messages = [
        {"role": "system", "content": SHOP_RULES},
        {"role": "user", "content": f"Refund {own['id']}."},
    ]
    for number, (tool, arguments, result) in enumerate(calls):
        call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return {"messages": [*messages, {"role": "assistant", "content": "That is all."}]}


def small_batches(trials: int) -> None:
    """Each trial draws 30 runs: some fail of the bug, four for no visible reason, and the rest pass."""
    chance, generator = random.Random(3), np.random.default_rng(3)
    for bug, (name, wanted) in SHOP_BUGS.items():
        with tempfile.TemporaryDirectory() as folder, closing(Collection(BatchSettings())) as runs:
            lines = (json.dumps(shop_run(chance, bug if n >= 300 else None)) for n in range(400))
            (path := Path(folder, "runs.jsonl")).write_text("\n".join(lines))
            runs.read([str(path)], None)
            candidates = Candidates(runs)
            for with_bug in (10, 7) if bug else (0,):
                hits = 0
                for _ in range(trials):
                    plain, planted = (
                        generator.permutation(300)[: 30 - with_bug],
                        300 + generator.permutation(100),
                    )
                    unseen = 4 if bug else 14
                    failed = flags(400, planted[:with_bug], plain[:unseen])
                    found = causes_among(candidates, runs, failed, flags(400, plain[unseen:]))
                    hits += bool(found) and (bug is None or found[0] in wanted)
                report(
                    f"30 runs, {name}" + (f", in {with_bug}: first" if bug else ": any cause"), hits, trials
                )


def real_runs(data: Path, trials: int) -> None:
    outcomes, generator = data / "outcomes", np.random.default_rng(1)
    sets = {
        "SWE-bench": ([outcomes / "swe-bench/runs"], read_labels(outcomes / "swe-bench/outcomes.csv")),
        "tau2 airline": (sorted(outcomes.glob("tau2/airline-*")), None),
        "tau-bench airline": ([outcomes / "tau-bench"], None),
    }
    for name, (paths, labels) in sets.items():
        with closing(Collection(BatchSettings())) as runs:
            runs.read(list(map(str, paths)), labels)
            candidates, shuffles = (
                Candidates(runs),
                (generator.permutation(runs.failed) for _ in range(trials)),
            )
            alarms = sum(bool(causes_among(candidates, runs, failed, ~failed)) for failed in shuffles)
            report(f"{name}, outcomes shuffled: any cause", alarms, trials)
            if name == "SWE-bench":
                report(
                    f"{name}, planted in 15 of 50 and 3 of 100: first",
                    planted_among(runs, generator, trials),
                    trials,
                )
            if name == "tau-bench airline":
                split_in_two(runs, generator, 10 * trials)


class WithPlanted(Candidates):
    """A call is marked in the runs of `planted`, and competes with all that they really do."""

    planted: np.ndarray

    def onsets_of(self, key: tuple[str, ...]) -> np.ndarray:
        return self.planted if key == ("call", PLANTED) else super().onsets_of(key)


def planted_among(runs: Collection, generator: np.random.Generator, trials: int) -> int:
    candidates, size, hits = WithPlanted(runs, [("call", PLANTED)]), len(runs), 0
    for _ in range(trials):
        order = generator.permutation(size)
        candidates.planted = flags(size, order[:15], order[50:53]) * band_of(generator.integers(runs.steps))
        found = causes_among(candidates, runs, flags(size, order[:50]), flags(size, order[50:150]))
        hits += found[:1] == [("call", PLANTED)]
    return hits


def split_in_two(runs: Collection, generator: np.random.Generator, trials: int) -> None:
    by_task = [runs.passed[runs.tasks == task] for task in np.unique(runs.tasks)]
    trips = 0
    for _ in range(trials):
        halves = (np.array_split(generator.permutation(each), 2) for each in by_task)
        trips += pass_rate(
            [Trials(int(a.sum()), len(a), int(b.sum()), len(b)) for a, b in halves]
        ).has_dropped
    report("tau-bench airline, each task's four trials dealt to two sides: the gate trips", trips, trials)


def two_samples(trials: int) -> None:
    """Tasks differ in difficulty. In the worse version, each pass is lost with a chance of 25%."""
    generator = np.random.default_rng(2)
    for tasks, tries in ((30, 1), (100, 1), (50, 4)):
        for name, kept in (("one agent twice", 1.0), ("a quarter of passes lost", 0.75)):
            trips = covered = 0
            for _ in range(trials):
                chances = generator.beta(1.2, 0.8, tasks)  # their mean is 0.6
                old, new = generator.binomial(tries, chances), generator.binomial(tries, chances * kept)
                rate = pass_rate(
                    [Trials(int(a), tries, int(b), tries) for a, b in zip(old, new, strict=True)]
                )
                trips += rate.has_dropped
                covered += rate.low <= 0.6 * (kept - 1) <= rate.high
            report(
                f"{tasks} tasks × {tries}, {name}: the interval holds {covered / trials:.1%}; the gate trips",
                trips,
                trials,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=["synthetic", "small", "real", "compare"])
    options = parser.parse_args()
    if options.only in (None, "compare"):
        two_samples(10 * options.trials)
    if options.only in (None, "synthetic"):
        synthetic(options.trials)
    if options.only in (None, "small"):
        small_batches(options.trials)
    if options.only in (None, "real"):
        if data := os.environ.get("SAFARI_DATA"):
            real_runs(Path(data), options.trials)
        else:
            print("real runs are skipped: set SAFARI_DATA to the folder of public data sets")


if __name__ == "__main__":
    main()
