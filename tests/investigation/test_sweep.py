"""Long runs: the fold, the sweep and its budget. Scripted replies test the plumbing only."""

import json
import re
import threading

import pytest

from safari.errors import ProviderError
from safari.investigation import sweep_budget
from safari.investigation.engine import InvestigationSettings, estimate, investigate
from safari.llm.messages import ContextOverflow
from support.investigations import NOTHING_HERE, in_the_loop, is_sweep, model_flags, run_of, submit, write_log
from support.provider import Provider
from support.scripted import call, last_text, refusal, scripted_client

NEEDLE = "I will guess the count: 731 crates."
CLEARED = call("submit", faults=[], evidence=[{"step": 0, "quote": "Shelf 0"}])


def long_run(steps, needle_at=None):
    texts = [f"Shelf {n} holds " + ", ".join(f"box {n * 13 + k}" for k in range(40)) for n in range(steps)]
    if needle_at is not None:
        texts[needle_at] = NEEDLE
    return run_of(*texts)


def attempt(run, script, options=None, **settings):
    client = scripted_client(script, **{"context_window": 6000} | settings)
    result = investigate(run, InvestigationSettings(**options or {}), client)
    assert all(client.size(r) + r.max_output_tokens <= client.window for r in client.adapter.requests)
    return result, client.adapter.requests


def steps_in(request):
    return [int(step) for step in re.findall(r"^\[step (\d+) ", last_text(request), re.MULTILINE)]


def busy_reader(request):
    """It suspects something in every piece, and forgets the needle whenever it condenses."""
    steps = steps_in(request) or [0]
    suspects = [{"step": steps[0], "summary": f"Box order is odd at {steps[0]}.", "confidence": 0.1}]
    if found := re.search(rf"\[step (\d+) [^\]]*\] {NEEDLE}", last_text(request)):
        suspects.append({"step": int(found[1]), "summary": "It guessed the count.", "confidence": 0.8})
    return call(
        "remember", notes=f"Listed shelves {steps[0]} to {steps[-1]}, all in order.", hypotheses=suspects
    )


def from_memory(request):
    step = int(re.search(r"best first:\n- step (\d+)", last_text(request))[1])
    assert NEEDLE in last_text(request)  # the suspect's own text is in view
    return submit(step=step, evidence=[{"step": step, "quote": "guess the count"}])


def test_a_run_whose_fold_fits_is_shown_at_once():
    run = run_of(*(f"Shelf {n}: " + f"box {n}, " * 900 for n in range(12)))
    result, requests = attempt(run, in_the_loop([CLEARED]), context_window=16_000)
    assert not any(map(is_sweep, requests)) and steps_in(requests[0]) == list(range(12))
    assert (result.status, result.coverage.turns_shown, result.coverage.turns) == ("no_fault", 12, 12)


def test_the_sweep_shows_every_turn_once_and_its_best_suspect_outlasts_the_condensing():
    result, requests = attempt(long_run(900, needle_at=433), in_the_loop(from_memory, busy_reader))
    pieces = [request for request in requests if is_sweep(request) and steps_in(request)]
    assert sorted(step for piece in pieces for step in steps_in(piece)) == list(range(900))
    assert all("Do the work." in last_text(piece) for piece in pieces)
    assert len(pieces) < sum(map(is_sweep, requests))  # the others condensed
    assert (result.faults[0].step, result.coverage.turns_shown, result.warnings) == (433, 900, ())


def test_pieces_are_read_side_by_side():
    together, arrived = threading.Barrier(3, timeout=30), []

    def reader(request):
        arrived.append(request)
        if len(arrived) <= 3:
            together.wait()
        return NOTHING_HERE

    assert attempt(long_run(100), in_the_loop([CLEARED], reader))[0].status == "no_fault"


@pytest.mark.parametrize("failure", ["Looks fine.", refusal(), ProviderError("HTTP 400: no")])
def test_a_piece_that_fails_is_unseen_and_no_run_is_cleared_with_it(failure):
    def reader(request):
        return failure if 50 in steps_in(request) else NOTHING_HERE

    result, _ = attempt(long_run(100), in_the_loop(lambda _: CLEARED, reader))
    assert result.status == "inconclusive" and "were not shown" in result.reason
    assert 0 < result.coverage.turns_shown < 100 and "could not read steps" in result.warnings[0]


def test_a_piece_is_asked_for_again():
    replies = iter(["Looks fine."])
    result, _ = attempt(long_run(100), in_the_loop([CLEARED], lambda _: next(replies, NOTHING_HERE)))
    assert (result.status, result.warnings) == ("no_fault", ())


def test_a_piece_that_the_provider_finds_too_long_is_read_in_halves():
    def reader(request):
        return ContextOverflow("too long") if len(steps_in(request)) > 8 else NOTHING_HERE

    assert attempt(long_run(100), in_the_loop([CLEARED], reader))[0].coverage.turns_shown == 100


def test_with_no_budget_the_sweep_stops_at_its_limit_and_says_what_it_left(monkeypatch):
    monkeypatch.setattr(sweep_budget, "RUN_LIMIT", 30_000)
    run, model = long_run(300), {"model": "anthropic/claude-haiku-4-5"}
    result, requests = attempt(run, in_the_loop(lambda _: CLEARED), **model)
    pieces = list(filter(is_sweep, requests))
    assert sum(map(scripted_client([], **model).size, pieces)) <= 30_000
    assert {0, 299} <= {step for piece in pieces for step in steps_in(piece)}
    assert re.search(r"left steps .* would take about [\d,]+ tokens \(\$", result.warnings[0])
    assert result.status == "inconclusive"
    dry = estimate(run, InvestigationSettings(), scripted_client([], context_window=6000))
    assert dry.shown == "swept" and dry.sweep_tokens <= 30_000 < dry.unswept_tokens
    assert attempt(run, in_the_loop([CLEARED]), max_tokens=10**7)[0].status == "no_fault"


def test_a_small_budget_leaves_enough_for_an_answer():
    answer = submit(step=0, evidence=[{"step": 0, "quote": "Shelf 0"}])
    result, _ = attempt(long_run(300), in_the_loop([answer]), max_tokens=40_000)
    assert result.status == "attributed" and "raise the budget" in result.warnings[0]


def test_samples_share_one_sweep_and_a_saved_memory_needs_none(tmp_path):
    run, options = long_run(100), {"memory": tmp_path / "memory.json"}
    once = sum(map(is_sweep, attempt(run, in_the_loop([CLEARED]))[1]))
    assert (
        sum(map(is_sweep, attempt(run, in_the_loop(lambda _: CLEARED), options | {"samples": 3})[1])) == once
    )
    result, requests = attempt(run, in_the_loop([CLEARED]), options)
    assert result.status == "no_fault" and not any(map(is_sweep, requests))


def write_long_log(path):
    return write_log(path, [{"role": "assistant", "content": step.text} for step in long_run(100).steps])


def test_the_sweep_can_have_a_model_of_its_own(cli, tmp_path):
    flags = [
        "--context-window",
        6000,
        "--sweep-model",
        "openai/small",
        "--transcript",
        tmp_path / "calls.jsonl",
    ]
    with Provider(in_the_loop([CLEARED])) as model:
        assert (
            cli("investigate", write_long_log(tmp_path / "run.jsonl"), *model_flags(model), *flags).code == 0
        )
    asked = {
        (is_sweep(request), body["model"]) for request, body in zip(model.requests, model.bodies, strict=True)
    }
    assert asked == {(True, "small"), (False, "test")}
    lines = map(json.loads, (tmp_path / "calls.jsonl").read_text().splitlines())
    assert {line["purpose"] for line in lines if line["model"] == "openai/small"} == {"sweep"}


def test_a_batch_with_very_large_sweeps_asks_for_a_budget_first(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_budget, "BATCH_LIMIT", 20_000)
    for name in "ab":
        write_long_log(tmp_path / "runs" / f"{name}.jsonl")
    with Provider(in_the_loop(lambda _: CLEARED)) as model:
        flags = [tmp_path / "runs", *model_flags(model), "--context-window", 6000]
        refused = cli("investigate", *flags)
        assert (refused.code, model.requests) == (2, []) and "--max-tokens" in refused.err
        assert cli("investigate", *flags, "--max-tokens", 10**6).code == 0
