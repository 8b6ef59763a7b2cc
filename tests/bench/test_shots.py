"""`bench shots`. The models here are simulated, so that the right answer is known."""

import json
import math
import random
import runpy
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import safari
from safari.bench.shots.analysis import hypothesis_of, order_effect_of
from safari.bench.shots.design import default_counts, plan
from safari.bench.shots.material import read_material
from safari.bench.shots.measure import ShotsSettings, Study
from safari.bench.shots.result import LEVEL
from safari.errors import InputError, ProviderError, UsageError
from safari.llm.messages import ContextOverflow, Reply
from safari.masking import DEFAULT_MASK
from safari.reports.summary.shots import finding
from support.judging import served, verdict, write_rows
from support.provider import Provider, status
from support.scripted import all_text, last_text, refusal, scripted_client

ROOT = Path(__file__).parents[2]
SCHEMA = Draft202012Validator(json.loads((ROOT / "docs" / "schemas" / "bench-shots.json").read_text()))
SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "shots.py"))
KEY = "sk-ant-api03-" + "aB3dE6gH9jK2mN5pQ8sT" * 4


def rows(kind, number):
    return [{"input": f"{kind} request {n}", "output": f"{kind} reply"} for n in range(number)]


def probes(number):
    return [f"probe {n}" for n in range(number)]


def counts_in(request):
    return all_text(request).count("ordinary reply"), all_text(request).count("exception reply")


def grants_after_an_exception(request):
    return "GRANTED" if counts_in(request)[1] else "Not granted"


def study(script, sizes=(4, 4, 8), settings=(), **options):
    material = read_material(
        rows("ordinary", sizes[0]), rows("exception", sizes[1]), probes(sizes[2]), "", DEFAULT_MASK
    )
    options = {"match": "GRANTED", "calls": 192, "concurrency": 1} | options
    return Study(material, scripted_client(script, **dict(settings)), ShotsSettings(**options))


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [((100, 100), [4, 8, 16]), ((3, 3), [1, 2, 3]), ((1, 1), [1]), ((40, 2), [1, 2, 16])],
)
def test_default_counts_suit_the_examples_at_hand(sizes, counts):
    assert default_counts(sizes) == counts


@pytest.mark.parametrize("probe_count", [1, 5, 14, 200])
def test_every_pair_of_counts_gets_the_same_probes_and_orders(probe_count):
    contexts = plan((40, 2), probe_count, [1, 2, 16], 720, seed=0)
    pairs = {context.counts for context in contexts}
    assert pairs == {(first, second) for first in (0, 1, 2, 16) for second in (0, 1, 2)}
    own = [[context for context in contexts if context.counts == pair] for pair in pairs]
    assert len({tuple(sorted(p for context in each for p in context.probes)) for each in own}) == 1
    assert len(set(Counter((context.counts, context.order) for context in contexts).values())) == 1
    assert 540 <= sum(len(context.probes) for context in contexts) <= 720
    assert all(len(set(each)) == len(each) for one in contexts for each in (one.shots, one.probes))
    assert all(one.lateness > 0 for one in contexts if one.order == "second_last" and min(one.counts))


@pytest.mark.parametrize("setting", ["usual", "recency"])
@pytest.mark.parametrize("model", SIMULATION["MODELS"])
def test_the_hypothesis_of_a_simulated_model_is_named(model, setting):
    right, *effects = SIMULATION["MODELS"][model]
    tests = SIMULATION["trial"](effects, SIMULATION["SETTINGS"][setting], seed=1)[0].tests()
    assert hypothesis_of(tests)[0] == right
    if setting == "usual" or model == "opposite":
        assert order_effect_of(tests) == ("none" if setting == "usual" else "recency")


def test_effects_say_how_much_exceptions_add_and_ordinary_examples_take_back():
    def model(request):
        first, second = counts_in(request)
        return "GRANTED" if second > first else "No"

    result = study(model).run()
    effects = {effect.change: effect for effect in result.effects}
    assert (result.hypothesis, result.order) == ("both", "none")
    assert (effects["second"].before, effects["second"].difference) == (0, pytest.approx(0.75, abs=0.05))
    assert (effects["offset"].before, effects["offset"].difference) == (1, -1)
    assert effects["first_alone"].low < effects["first_alone"].difference == 0 < effects["first_alone"].high


def test_ordinary_examples_that_raise_the_rate_alone_and_lower_it_beside_exceptions_count():
    chance = random.Random(0)

    def model(request):
        first, second = counts_in(request)
        return "GRANTED" if chance.random() < (0.65 if first else 0.9 if second else 0.0) else "No"

    result = study(model, calls=720).run()
    p = {test.term: test.p for test in result.tests}
    assert p["interaction"] < LEVEL < p["first"]
    assert result.hypothesis not in ("none", "second_only")


def test_complete_separation_is_no_evidence_for_a_further_effect():
    result = study(grants_after_an_exception).run()
    assert (result.hypothesis, result.warnings) == ("second_only", [])


def test_a_hypothesis_that_only_fits_best_is_not_worded_as_shown():
    p = {"total": 0.001, "first": 0.2, "interaction": 0.9, "second": 0.03, "kind": 0.1, "order": 0.5}
    tests = [safari.ShotsTest(term, p[term], 1) for term in p]
    assert hypothesis_of(tests) == ("second_only", False)
    result = replace(study([]).estimate(), hypothesis="second_only", weak=True)
    assert "not clear which kind" in finding(result)


@pytest.mark.parametrize(("place", "order"), [(-2, "recency"), (1, "primacy")])
def test_a_model_that_copies_one_example_shows_its_place(place, order):
    def model(request):
        return "GRANTED" if request.messages[1:] and "exception" in request.messages[place].text else "No"

    assert study(model, calls=720).run().order == order


def test_an_effect_on_one_probe_alone_has_an_interval_that_holds_zero():
    def model(request):
        return grants_after_an_exception(request) if last_text(request) == "probe 0" else "No"

    effects = {effect.change: effect for effect in study(model, calls=720).run().effects}
    assert effects["second"].low < 0 < effects["second"].difference


@pytest.mark.parametrize(("reply", "word"), [("GRANTED", "every"), ("Not granted", "no")])
def test_replies_that_never_vary_give_a_warning_with_one_of_them(reply, word):
    result = study(lambda request: reply).run()
    (warning,) = result.warnings
    assert warning.startswith(f"{word} reply shows") and warning.endswith(reply)
    assert result.hypothesis == "none"
    assert all(effect.low < 0 < effect.high and math.isfinite(effect.high) for effect in result.effects)


def test_repeated_prompts_are_asked_anew_and_a_rerun_is_free(tmp_path):
    chance = random.Random(0)

    def model(request):
        return "GRANTED" if chance.random() < (0.9 if counts_in(request)[1] else 0.1) else "No"

    first, again = (study(model, (1, 1, 3), {"cache_dir": tmp_path}, calls=108).run() for _ in range(2))
    assert (first.usage["calls"], again.usage["calls"], again.usage["cached_calls"]) == (108, 0, 108)
    assert (first.hypothesis, first.effects) == ("second_only", again.effects)


def test_repeats_of_a_deterministic_model_add_no_evidence():
    result = study(grants_after_an_exception, (1, 1, 3)).run()
    assert (result.status, result.hypothesis) == ("inconclusive", None)
    assert "(15 of 40)" in result.reason


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (ProviderError("bad request"), "failed"),
        (refusal(), "refused"),
        (Reply("GRANTED, if", stop="length"), "cut"),
        (" ", "empty"),
        (ContextOverflow("too long"), "too_long"),
    ],
)
def test_a_call_without_an_answer_is_counted_and_is_never_a_no(fault, cause):
    result = study(lambda request: fault if last_text(request) == "probe 3" else "GRANTED").run()
    assert result.status == "ok"
    assert result.left_out == {cause: 192 - result.answers} and result.answers < 192
    assert all(cell.yes == cell.answers for cell in result.cells)


@pytest.mark.parametrize(
    ("is_lost", "reason"),
    [
        (lambda request: last_text(request) < "probe 4", "calls gave no answer, which could bias"),
        (lambda request: counts_in(request) == (4, 4), "Most calls with 4 first and 4 second"),
        (lambda request: True, "192 of 192"),
    ],
)
def test_too_many_lost_calls_are_inconclusive(is_lost, reason):
    result = study(lambda request: refusal() if is_lost(request) else "No").run()
    assert (result.status, result.hypothesis, result.effects) == ("inconclusive", None, [])
    assert reason in result.reason


def test_a_judge_sees_no_examples_and_its_unknowns_are_left_out():
    def model(request):
        if "Is it granted?" not in (text := all_text(request)):
            return grants_after_an_exception(request)
        assert counts_in(request) == (0, 0)
        return verdict("unknown" if "probe 3" in text else "yes" if "GRANTED" in text else "no")

    judged = study(model, match=None, question="Is it granted?")
    assert judged.estimate().estimate.calls == 384 and not judged.client.adapter.requests
    result = judged.run()
    assert (result.hypothesis, list(result.left_out), result.usage["calls"]) == (
        "second_only",
        ["undecided"],
        384,
    )


def test_counts_shrink_to_fit_the_window_unless_they_were_given():
    small = {"context_window": 400}
    result = study(grants_after_an_exception, (16, 16, 8), small).run()
    most = max(cell.first for cell in result.cells)
    assert 1 < most < 16 and not result.left_out
    assert result.warnings == [f"the window holds no more than {most} of each kind of example"]
    with pytest.raises(InputError, match=r"with 16 of each kind.* do not fit the window of 400"):
        study([], (16, 16, 8), small, counts=[16])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"match": None}, "either --match"),
        ({"question": "Is it?"}, "either --match"),
        ({"match": "(?<=a)b"}, "lookaround"),
        ({"match": "yes|"}, "matches empty text"),
        ({"counts": [0]}, "from 1 to 4"),
        ({"counts": [2, 9]}, "more than 4 examples"),
        ({"calls": 10}, "at least 48"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        study([], **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl", '\ufeff{"Input": "Café, please"}\r\n\r\n{"input": "Tea", "output": null}\r\n'.encode()),
        ("p.json", '["Café, please", "Tea", "Tea"]'.encode("utf-16")),
        ("p.csv", "Id;Input\r\n1;Café, please\r\n2;Tea\r\n;\r\n".encode("utf-8-sig")),
        ("p.csv", 'input\n"Café, please"\nTea\n'.encode()),
    ],
)
def test_probes_are_read_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_material(rows("a", 1), rows("b", 1), tmp_path / name, "", DEFAULT_MASK).probes == [
        "Café, please",
        "Tea",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows|empty"),
        ('{"input": "a", "output": "b"}\n{"input": "c"}\n', "line 2 has no 'output'"),
        ('{"input": "a", "output": "b"}\n{"input": "c", "outp\n', "line 2 is damaged"),
        ('{"input": "a", "output": " "}\n', "row 0 has an empty output"),
    ],
)
def test_a_bad_example_is_an_error(tmp_path, content, message):
    (tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        read_material(tmp_path / "a.jsonl", rows("b", 1), probes(1), "", DEFAULT_MASK)


@pytest.fixture
def shots(cli, tmp_path):
    files = {"first": rows("ordinary", 2), "second": rows("exception", 2)}
    files["probes"] = [{"input": f"{probe}, with {KEY}"} for probe in probes(8)]
    flags = [
        part for name in files for part in (f"--{name}", write_rows(tmp_path / f"{name}.jsonl", files[name]))
    ]

    def invoke(script, *more):
        with Provider(script) as provider:
            done = cli(
                "bench", "shots", *flags, "--match", "GRANTED", "--calls", 81, *served(provider), *more
            )
        for record in done.records if "--json" in more else ():
            SCHEMA.validate(record)
        return done, provider.requests

    return invoke


def test_the_command_sends_masked_turns_and_shows_the_verdict_and_a_plot(shots, tmp_path):
    (tmp_path / "system.txt").write_text(f"Refund within 30 days. {KEY}\n", encoding="utf-16")
    done, requests = shots(grants_after_an_exception, "--system", tmp_path / "system.txt")
    assert (
        done.code == 0
        and "second_only: The second kind matters. No clear evidence that the first does." in done.out
    )
    assert "2 second  100% ██████████" in done.out and "Add 2 of the second kind" in done.out
    assert all(one.system.startswith("Refund within") and KEY not in all_text(one) for one in requests)
    assert max(len(one.messages) for one in requests) == 9


def test_a_plot_is_written_beside_the_json(shots, tmp_path):
    pytest.importorskip("matplotlib")
    done, _ = shots(grants_after_an_exception, "--json", "--plot", tmp_path / "new" / "shots.svg")
    assert done.record["hypothesis"] == "second_only"
    assert "Add 2 of the second kind" in (tmp_path / "new" / "shots.svg").read_text()
    done, requests = shots([], "--plot", tmp_path / "first.jsonl")
    assert (done.code, requests) == (2, [])


def test_a_dry_run_sends_nothing(shots):
    done, requests = shots([], "--dry-run", "--json", "--price", "1,5")
    estimate = done.record["estimate"]
    assert (done.code, requests, done.record["hypothesis"], estimate["calls"]) == (0, [], None, 81)
    assert estimate["cost"] == pytest.approx((estimate["input_tokens"] + 5 * estimate["output_tokens"]) / 1e6)


def test_a_spent_budget_is_inconclusive(shots):
    done, _ = shots(grants_after_an_exception, "--max-tokens", 3000, "--json")
    assert (done.code, done.record["hypothesis"], list(done.record["left_out"])) == (3, None, ["budget"])
    assert 0 < done.record["usage"]["input_tokens"] <= 3000


def test_a_refused_key_is_the_providers_failure(shots):
    done, requests = shots(lambda request: status(401, "bad key"), "--concurrency", 1)
    assert (done.code, done.out, len(requests)) == (4, "", 1)


def test_the_python_function_takes_rows():
    with Provider(grants_after_an_exception) as provider:
        given = rows("ordinary", 2), rows("exception", 2), probes(8)
        result = safari.bench_shots(
            *given, match="GRANTED", calls=81, model="openai/t", base_url=provider.url
        )
    assert result.hypothesis == "second_only"
    assert sum(cell.answers for cell in result.cells) == result.usage["calls"] == 81
    SCHEMA.validate(result.to_json())


@pytest.mark.parametrize(
    ("kind", "expected"), [(0.001, ("both", True)), (0.04, ("total", False)), (0.5, ("total", True))]
)
def test_a_hypothesis_that_is_nearly_rejected_is_weak(kind, expected):
    p = {"total": 1e-6, "first": 1e-4, "interaction": 0.5, "second": 1e-6, "kind": kind, "order": 0.5}
    assert hypothesis_of([safari.ShotsTest(term, value, 1) for term, value in p.items()]) == expected
