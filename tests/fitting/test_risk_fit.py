"""`safari fit` and `safari bench risk`."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from safari.batch.sources import labelled_runs
from safari.datasets.labels import read_labels
from safari.fitting.risk import figures as risk_figures
from safari.fitting.risk.examples import examples_of, failures
from safari.fitting.risk.training import fit_weights, out_of_fold
from safari.readers import ReadOptions
from safari.scoring.features import FEATURE_VERSION
from safari.scoring.profile import load_profile
from safari.scoring.turns import SignalModels
from safari.stats.metrics import auroc, auroc_within
from safari.trajectory import LabelledRun, Labels
from support.risk_runs import Chat, labelled_set, refund, write_set

EXAMPLES = Path(__file__).parents[2] / "examples" / "risk"
LABELLED = (EXAMPLES / "runs.jsonl", "--labels", EXAMPLES / "outcomes.csv")


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(risk_figures, "_RESAMPLES", 30)


def write_tau2(folder, domain, agent, rows):
    simulations = [
        {"id": id, "task_id": task, "messages": messages, "reward_info": {"reward": int(passed)}}
        for id, task, passed, messages in rows
    ]
    info = {"agent_info": {"llm": agent}, "environment_info": {"domain_name": domain}}
    (folder / f"{domain}-{agent}.json").write_text(json.dumps({"info": info, "simulations": simulations}))


def test_the_example_set_is_the_generated_one(tmp_path):
    for path in write_set(tmp_path, labelled_set(48)):
        assert path.read_text() == (EXAMPLES / path.name).read_text()


def test_a_fitted_profile_learns_the_runs_own_words(cli, tmp_path):
    profile = tmp_path / "profile.json"
    record = cli("fit", *LABELLED, "-o", profile, "--vocabulary", "--json").record
    areas = {name: own["auroc"]["value"] for name, own in record["pooled"]["scores"].items()}
    assert areas["fitted"] > max(0.9, areas["risk"], areas["length"])
    saved = json.loads(profile.read_text())
    assert (saved["safari"], saved["format_version"]) == ("profile", 1)
    assert saved["feature_version"] == FEATURE_VERSION
    assert saved["vocabulary"]["tool:voucher"] > 0

    silent, clean = (
        cli("score", refund(kind, 99).write(tmp_path / "new.jsonl"), "--profile", profile, "--json").record
        for kind in ("silent", "clean")
    )
    assert silent["risk"] > clean["risk"] + 0.2
    assert silent["parameters"] == record["parameters"] != vars(load_profile().tracer)
    assert silent["alarm"]["threshold"] == record["threshold"]


def test_a_fit_is_repeatable_and_a_refit_is_read_again(cli, tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    assert "fitted, out of fold" in cli("fit", *LABELLED, "-o", first).out
    assert cli("fit", *LABELLED, "-o", second, "--quiet").out == ""
    assert first.read_bytes() == second.read_bytes()
    assert not load_profile(first).vocabulary
    cli("fit", *LABELLED, "-o", first, "--vocabulary")
    assert load_profile(first).vocabulary
    cli("fit", *LABELLED, "-o", first, "--no-vocabulary")
    assert first.read_bytes() == second.read_bytes()


def test_a_masked_word_stays_out_of_the_profile(cli, tmp_path):
    profile = tmp_path / "profile.json"
    cli("fit", *LABELLED, "-o", profile, "--vocabulary", "--mask", "(?i)voucher")
    assert load_profile(profile).vocabulary and "voucher" not in profile.read_text()


@pytest.mark.parametrize(("passed", "failed", "code"), [(10, 10, 0), (9, 30, 2), (30, 9, 2)])
def test_ten_of_each_outcome_are_needed(cli, tmp_path, passed, failed, code):
    rows = [(f"r{n}", f"t{n}", n < passed, refund("clean", n).messages) for n in range(passed + failed)]
    runs, labels = write_set(tmp_path, rows)
    finished = cli("fit", runs, "--labels", labels, "-o", tmp_path / "profile.json")
    assert finished.code == code
    assert (tmp_path / "profile.json").exists() == (code == 0)
    assert (f"found {passed} passed and {failed} failed" in finished.err) == (code == 2)


def test_runs_without_outcomes_point_to_labels(cli, tmp_path):
    for command in (["fit", "-o", tmp_path / "profile.json"], ["bench", "risk"]):
        finished = cli(*command, EXAMPLES / "runs.jsonl")
        assert finished.code == 2
        assert "--labels" in finished.err


def test_an_input_is_never_overwritten(cli, tmp_path):
    runs, labels = write_set(tmp_path, labelled_set(48))
    assert "is an input" in cli("fit", runs, "--labels", labels, "-o", runs).err


def test_a_log_that_is_no_input_is_not_overwritten_either(cli, tmp_path):
    runs, _ = write_set(tmp_path, labelled_set(4))
    before = runs.read_bytes()
    assert "is a log" in cli("fit", *LABELLED, "-o", runs).err
    assert runs.read_bytes() == before


def test_secrets_and_ids_stay_out_of_the_vocabulary():
    run = Chat().user('Log in to account A4100 with password = "swordfish"').agent("Done").run()
    examples, _ = examples_of(
        [LabelledRun(run, Labels(passed=True, task_key=str(n))) for n in range(3)], SignalModels()
    )
    vocabulary = fit_weights(examples, vocabulary=True).vocabulary
    assert "person:account" in vocabulary
    assert not {"person:swordfish", "person:a4100"} & vocabulary.keys()


def test_a_task_that_can_only_be_memorised_gains_nothing_out_of_fold():
    chooser, runs = random.Random(0), []
    for task in range(120):
        words = ["".join(chooser.choices("bcdfg", k=3)) for _ in range(25)]
        labels = Labels(passed=task % 2 == 0, task_key=str(task))
        runs += [LabelledRun(Chat().user(" ".join(words)).agent("Done").run(), labels)] * 4
    examples, _ = examples_of(runs, SignalModels())

    def area(examples):
        finals = [curve[-1] for curve in out_of_fold(examples, vocabulary=True)]
        return auroc(np.array(finals), failures(examples))

    assert area(examples) < 0.65
    assert area([replace(example, task=number) for number, example in enumerate(examples)]) > 0.9


def test_early_warning_counts_only_steps_within_the_share():
    curves = [np.arange(10) >= first for first in (1, 2, 5, 10)]
    scores = risk_figures.RunScores.of(curves, np.full(4, 0.5), is_probability=False)
    assert scores.alarms.astype(int).tolist() == [[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]]


def test_the_bench_says_when_the_profile_has_seen_the_runs(cli, tmp_path):
    assert cli("bench", "risk", *LABELLED, "--json").record["pooled"]["in_profile"] == 0
    cli("fit", *LABELLED, "-o", tmp_path / "profile.json")
    out = cli("bench", "risk", *LABELLED, "--profile", tmp_path / "profile.json").out
    assert "was fitted on 48 of these runs" in " ".join(out.split())


def test_the_bench_splits_by_domain_and_agent(cli, tmp_path):
    rows = labelled_set(120)
    for number, (domain, agent) in enumerate([("shop", "small"), ("shop", "large"), ("bank", "small")]):
        write_tau2(tmp_path, domain, agent, rows[number::3])
    record = cli("bench", "risk", tmp_path, "--json", "--false-alarms", 0.2).record
    bank, shop = record["groups"]
    assert (record["pooled"]["runs"], bank["runs"], shop["name"]) == (120, 40, "tau2-bench shop")
    assert [(agent["agent"], agent["runs"]) for agent in shop["agents"]] == [("large", 40), ("small", 40)]
    assert set(shop["scores"]) == {
        "risk", "risk_out_of_fold", "risk_other_domains", "fitted", "tracer", "tracer_tuned", "length",
    }  # fmt: skip
    lengths = np.array([len(messages) for *_, messages in rows], dtype=float)
    failed = np.array([not passed for _, _, passed, _ in rows])
    of_length = record["pooled"]["scores"]["length"]
    assert of_length["auroc"]["value"] == auroc(lengths, failed)
    assert of_length["auroc_within_agent"]["value"] == auroc_within(lengths, failed, np.arange(120) % 3)
    assert of_length["auroc"]["low"] < of_length["auroc"]["value"] < of_length["auroc"]["high"]
    assert of_length["brier"] is None
    assert "AUROC by agent" in cli("bench", "risk", tmp_path).out


def test_on_public_runs_the_risk_beats_length_and_keeps_its_false_alarm_rate(public_data):
    folder = public_data / "outcomes"
    runs = labelled_runs([str(folder)], ReadOptions(), read_labels(folder / "swe-bench" / "outcomes.csv"))
    examples, _ = examples_of(runs, SignalModels())
    curves = out_of_fold(examples, vocabulary=False)
    scores = risk_figures.cross_validated(examples, curves, 0.1, is_probability=True)
    figures = risk_figures.score_figures(examples, scores)
    assert figures.lead_over_length.value > 0.02
    assert figures.false_alarms.low < 0.1 < figures.false_alarms.high
    # The shipped weights are still those that today's features give.
    fitted_on = set(load_profile().training.fingerprints)
    refitted = fit_weights(
        [one for one in examples if one.fingerprint in fitted_on], vocabulary=False
    ).weights
    for name, shipped in load_profile().weights.items():
        assert shipped.weight == pytest.approx(refitted[name].weight, abs=0.1), "rebuild the profile"
