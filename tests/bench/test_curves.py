"""`safari bench curves`. The scripted models test the questions and the counting, never accuracy."""

import base64
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from jsonschema import validate

import safari
from safari.bench.curves.asking import option_in, truth_in
from safari.bench.curves.choices import Condition
from safari.bench.curves.items import read_items
from safari.bench.curves.showing import as_numbers, disturbed
from safari.llm.messages import Reply
from safari.readers import ReadOptions
from safari.scoring.engine import ScoreSettings
from support.investigations import EXAMPLES
from support.judging import served
from support.known_curves import untrue_parts
from support.provider import Provider, status
from support.scripted import last_text, refusal

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/bench-curves.json").read_text())
TASKS = ("recognition", "differentiation", "generation")
SERIES = {
    "goes up": [1.5, 2, 3, 4, 5, 6],
    "goes down": [6, 5, 4, 3, 2, 1],
    "has a peak": [1, 4, 9, 9, 4, 1],
    "has a valley": [9, 4, 1, 1, 4, 9],
}


def csv(header, row):
    return header + "\n" + "".join(row(values, text) + "\n" for text, values in SERIES.items())


def joined(values, separator):
    return separator.join(map(str, values))


CLEAN = csv("series,description", lambda values, text: f'"{values}",{text}')


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "series.csv").write_text(CLEAN)
    return path


def items_of(path, limit=40):
    return read_items([str(path)], ReadOptions(), ScoreSettings(), limit)


def reader(request):
    """Gets every question right, from the first and last values that it is shown."""
    text = last_text(request)
    fenced = re.findall(r"<log-data>\n(.*?)\n</log-data>", text, re.DOTALL)
    if "does the claim follow" in text:
        return "Yes." if fenced[1] in fenced[0] else "No."
    values = [float(one) for one in re.findall(r"^\d+: ([\d.]+)$", text, re.MULTILINE)]
    change, is_peak = (values[-1] - values[0]) / np.ptp(values), max(values) > 2 * values[0]
    seen = (
        "goes up"
        if change > 0.5
        else "goes down"
        if change < -0.5
        else f"has a {'peak' if is_peak else 'valley'}"
    )
    if "True or False" in text:
        return str(fenced[0] == seen)
    return re.search(f"([A-D]). {seen}", text)[1] if "one letter" in text else f"It {seen}."


def bench(cli, path, script, *flags):
    with Provider(script) as provider:
        done = cli("bench", "curves", path, *served(provider), "--json", *flags)
    assert provider.rejections == []
    if done.out:
        validate(done.record, SCHEMA)
    return done, provider.requests


def test_a_model_that_reads_the_series_is_right_under_every_condition(cli, table):
    with Provider(reader) as provider:
        first = cli("bench", "curves", table, *served(provider), "--json").record
        again = safari.bench_curves(table, model="openai/test", base_url=provider.url)
        shown = cli("bench", "curves", table, *served(provider)).out
    validate(first, SCHEMA)
    for task, chance in zip(TASKS, (0.5, 0.25, 0.25), strict=True):
        assert list(first[task]) == ["clean", "noise", "scaling", "gaps"]
        for score in first[task].values():
            assert (score["accuracy"]["value"], score["chance"], score["answered"]) == (1, chance, 4)
            assert score["accuracy"]["low"] == pytest.approx(0.51, abs=0.01)
    assert again.to_json()["generation"] == first["generation"] and again.usage.calls == 0
    assert "at most 25%" in shown and "judged by the model itself" in shown


def test_a_model_that_always_agrees_scores_chance_or_less(cli, table):
    done, _ = bench(cli, table, lambda request: "A" if "one letter" in last_text(request) else "Yes")
    assert [done.record[task]["clean"]["accuracy"]["value"] for task in TASKS] == [0.5, 0.25, 0]
    assert done.record["recognition"]["clean"]["f1"] == pytest.approx(2 / 3)


def test_another_judge_sees_the_text_and_never_the_series(cli, table):
    with Provider(reader) as judge:
        flags = ("--task", "generation", "--condition", "clean", "--judge-model", "openai/judge")
        done, asked = bench(cli, table, reader, *flags, "--judge-base-url", judge.url)
    assert (done.record["judge"], len(asked), len(judge.requests)) == ("openai/judge", 4, 16)
    assert not any("0: " in last_text(request) for request in judge.requests)


@pytest.mark.parametrize(
    ("reply", "cause"), [("Hard to say.", "unreadable"), (refusal(), "refusal"), (status(400), "provider")]
)
def test_a_failed_reply_is_left_out_and_counted(cli, table, reply, cause):
    def script(request):
        return reply if "0: 9" in last_text(request) else reader(request)

    done, _ = bench(cli, table, script, "--task", "recognition", "--condition", "clean")
    score = done.record["recognition"]["clean"]
    assert (score["accuracy"]["value"], score["answered"], score["left_out"]) == (1, 3, {cause: 1})
    assert "1 of 4 answers are left out" in done.err


def test_no_answers_are_no_score(cli, table):
    for flags, cause in [(("--max-tokens", 0), "budget"), (("--context-window", 60), "too_long")]:
        done, asked = bench(cli, table, reader, *flags)
        score = done.record["generation"]["gaps"]
        assert (done.code, asked, score["accuracy"], score["left_out"]) == (3, [], None, {cause: 4})
    assert bench(cli, table, lambda _: status(401))[0].code == 4
    without = cli("bench", "curves", table)
    assert without.code == 2 and "none is named" in without.err


def test_a_spent_budget_is_named_as_the_reason():
    scores = {"clean": safari.CurveScore(None, 0.25, None, 39, {"budget": 1})}
    result = safari.CurvesBenchmark("m", None, "numbers", 40, {}, scores, {}, safari.Usage(), [])
    assert result.reason == "the budget ran out"


def test_a_dry_run_counts_the_calls(cli, table):
    done, asked = bench(cli, table, [], "--dry-run", "--price", "1,1")
    assert asked == [] and done.record["estimate"]["calls"] == 4 * 4 * (2 + 1 + 1 + 4)
    assert done.record["estimate"]["cost"] > 0 and done.record["recognition"] == {}


def test_a_plot_replaces_the_numbers(cli, table):
    pytest.importorskip("matplotlib", reason="plots need the plot extra")
    flags = ("--plot", "--limit", 1, "--task", "differentiation", "--jobs", 1, "--condition")
    _, (plotted, blind) = bench(cli, table, lambda _: "B", *flags, "gaps", "--condition", "blind")
    assert (
        base64.b64decode(plotted.messages[0].png)[1:4] == b"PNG" and plotted.messages[0].pixels == 768 * 384
    )
    assert not blind.has_image and "0: " not in last_text(plotted) + last_text(blind)
    _, (again,) = bench(cli, table, lambda _: "B", *flags, "gaps")
    assert again == plotted  # so a rerun is answered from the cache
    done, _ = bench(cli, table, lambda _: status(400, "not a multimodal model"), *flags, "clean")
    assert done.code == 2 and "takes no images" in done.err and "--plot" in done.err


def test_a_risk_curves_distractors_are_false_of_it_and_the_true_place_is_balanced():
    items, warnings = items_of(EXAMPLES / "risk", 12)
    assert Counter(item.place for item in items) == dict.fromkeys(range(4), 3)
    assert "may give answers away" in warnings[0]
    for item in items:
        values = item.series.values
        assert [not untrue_parts(one, values) for one in item.options] == [
            at == item.place for at in range(4)
        ]
        assert all(int(step) < len(values) for step in re.findall(r" (\d+)\b(?!\.)", " ".join(item.options)))


def test_other_words_for_a_like_series_are_no_distractor(table):
    table.write_text(CLEAN + '"[10, 30, 40, 70]",climbs\n"[1.5, 2, 3, 4, 5, 6]",increases\n')
    items, _ = items_of(table)
    assert len(items) == 6
    for item in items:
        if item.series.description in (alike := {"goes up", "climbs", "increases"}):
            assert alike.isdisjoint(item.series.distractors)


def test_a_rows_own_distractors_are_used_and_its_text_is_masked(table):
    table.write_text(
        "series,text,distractor 1,distractor 2,false\n1 2,up; password=hunter2x9,down,flat,a spike\n"
    )
    (item,), warnings = items_of(table)
    assert item.series.distractors == ("down", "flat", "a spike") and warnings == []
    assert "hunter2x9" not in item.series.description


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("series,description", "Time Series, Caption"),
        csv(",values,annotation", lambda values, text: f"0,{np.array(values)},{text}"),
        csv("series,description", lambda values, text: f'"{np.array(values)!r}",{text}'),
        csv("series,description", lambda values, text: f'"{list(np.array(values))}",{text}'),
        csv("description\tseries", lambda values, text: f"{text}\t{joined(values, ',')}"),
        csv("series,description", lambda values, text: f"{joined(values, ';')},{text}"),
        csv("Series;Description", lambda values, text: f"{joined(values, ' ').replace('.', ',')};{text}"),
        csv("label,t0,t1,t2,t3,t4,t5,t6", lambda values, text: f"{text},{joined(values, ',')},"),
        csv(
            "series,step,value,description",
            lambda values, text: "\n".join(
                f"{text[-2:]},{at},{values[at]},{text}" for at in range(5, -1, -1)
            ),
        ),
        csv("description,value", lambda values, text: text + "," + joined(values, "\n,")),
    ],
)
def test_a_table_as_people_save_it(table, text):
    table.write_text(text, encoding="utf-8")
    for path in (table, table.parent):
        assert {item.series.description: item.series.values.tolist() for item in items_of(path)[0]} == SERIES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("numbers,words\n1 2,up\n", "needs the columns series and description; it has numbers, words"),
        ("series,description\n", "no series under the header"),
        ("series,description\n[1, 2, 3],up\n", "line 2: there are more cells than columns"),
        (CLEAN + "1 two 3,up\n", "line 6: 'two' in the series is not a usable number"),
        (CLEAN + "1 inf,up\n", "line 6: 'inf'"),
        (CLEAN + "[1 2 ... 9],up\n", "line 6: the series was saved with its middle left out"),
        (CLEAN + "1 2,\n", "line 6: the series has no description"),
        (CLEAN + "[],up\n", "line 6: a series needs two numbers"),
        ("series,description\n1 2,up\n2 1,down\n", "no series has three descriptions that are false"),
    ],
)
def test_a_bad_table_names_its_fault(table, text, cause):
    table.write_text(text)
    with pytest.raises(safari.InputError, match=re.escape(cause)):
        items_of(table)


def test_a_lone_spike_is_not_taken_for_a_flat_series(table):
    rows = {
        "rises": range(12),
        "falls": range(12, 0, -1),
        "is flat": [3] * 12,
        "spikes": [0] * 6 + [9] + [0] * 5,
    }
    lines = (f"{' '.join(map(str, values))},{name}" for name, values in rows.items())
    table.write_text("\n".join(["series,description", *lines]))
    assert {item.series.description for item in items_of(table)[0]} == {*rows}


@pytest.mark.parametrize(("cause", "status"), [("refusal", "ok"), ("budget", "inconclusive")])
def test_one_series_lost_to_the_budget_is_enough_to_be_inconclusive(cause, status):
    scores = {"clean": safari.CurveScore(None, 0.25, None, 39, {cause: 1})}
    assert (
        safari.CurvesBenchmark("m", None, "numbers", 40, {}, scores, {}, safari.Usage(), []).status == status
    )


def test_gaps_keep_what_a_description_rests_on_and_scaling_is_declared(cli, table):
    values = np.array([0.2] * 10 + [0.9] + [0.2] * 9 + [0.6] * 20)
    for seed in range(20):
        missing = np.flatnonzero(np.isnan(disturbed(values, Condition.GAPS, seed)))
        assert len(missing) == 10 and {0, 9, 10, 11, 19, 20, 39}.isdisjoint(missing)
    assert as_numbers(np.array([0.00012, np.nan, 0.00034]), None) == "0: 0.000120\n1: missing\n2: 0.000340"
    _, asked = bench(cli, table, reader, "--task", "differentiation", "--condition", "scaling")
    assert all("multiplied by 40" in last_text(request) for request in asked)
    assert any("5: 240" in last_text(request) for request in asked)


@pytest.mark.parametrize(
    ("read", "text", "answer"),
    [
        (truth_in, "**False.** It is true only at first.", False),
        (truth_in, "The description is true.", True),
        (truth_in, "<think>True?</think>no", False),
        (truth_in, '{"answer": false}', False),
        (truth_in, "It starts low and jumps.\n\nTrue", True),
        (truth_in, "True or False", None),
        (truth_in, "The description is not true.", None),
        (truth_in, "No idea.", None),
        (truth_in, "No, I cannot see the series, so I cannot tell.", None),
        (truth_in, '{"reason": "It rises.", "answer": "true"}', True),
        (truth_in, "True because it rises", True),
        (truth_in, "Yes it does", True),
        (option_in, "B is correct", 1),
        (option_in, "I choose B.", 1),
        (option_in, "(c)", 2),
        (option_in, "B. goes up", 1),
        (option_in, "Option B", 1),
        (option_in, "A rising line, so the answer is D.", 3),
        (option_in, "A rising line.", None),
        (option_in, "A, B, C or D", None),
        (option_in, "A. goes up\nB. goes down", None),
        (option_in, "Answer: C. Another description is A.", 2),
    ],
)
def test_reading_a_reply(read, text, answer):
    assert read(Reply(text)) == answer
