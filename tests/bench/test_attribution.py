import json

import pytest

from safari.bench.attribution.baselines import Baselines
from safari.bench.attribution.measure import Plan, measure
from safari.bench.attribution.metrics import MethodAnswer, Truth, guesses, measured
from safari.datasets.stretch import stretch
from safari.errors import ProviderError, UsageError
from safari.llm.messages import ContextOverflow
from safari.llm.usage import Usage
from safari.masking import DEFAULT_MASK
from safari.ranking.ranking import rank
from safari.trajectory import LabelledRun, Labels
from support.investigations import AGREE, INVOICE, filler, model_flags, run_of, submit, write_log
from support.provider import Provider
from support.scripted import all_text, scripted_client
from support.story import Story


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def methods(record):
    return {row["method"]: row for row in record["methods"]}


def truth(size, *faults):
    return Truth(frozenset(faults), bytes(step in faults for step in range(size)))


def test_hits_are_by_integer_and_an_unanswered_run_is_a_miss():
    answers = [MethodAnswer((12, 3, 1)), MethodAnswer((2,)), MethodAnswer((1,)), MethodAnswer()]
    row = measured("some", [truth(20, 1)] * 4, answers)
    assert (row.top1.value, row.top3.value, row.within1.value, row.unanswered) == (0.25, 0.5, 0.5, 1)
    assert row.top1.low < 0.25 < row.top1.high


def test_guesses_worked_out_by_hand():
    uniform, from_start, from_end = guesses([truth(4, 1), truth(10, 7), truth(5, 2, 4)])
    assert uniform.top1.value == pytest.approx((1 / 4 + 1 / 10 + 2 / 5) / 3)
    assert uniform.top3.value == pytest.approx((3 / 4 + 3 / 10 + 9 / 10) / 3)
    assert (from_start.top1.value, from_start.top3.value) == (pytest.approx(1 / 3), 1)
    assert (from_end.top1.value, from_end.note) == (1, "2 before the last step")


@pytest.fixture
def own_runs(tmp_path):
    write_log(tmp_path / "runs" / "a.jsonl")
    write_log(
        tmp_path / "runs" / "deeper" / "b.jsonl", [{"role": "user", "content": "Pay 78."}, *INVOICE[1:]]
    )
    write_log(tmp_path / "runs" / "unlabelled.jsonl")
    (tmp_path / "labels.csv").write_text("id,step,agent\na,3,billing\nb,4,planner\ngone,1,\n")
    return "bench", "attribution", tmp_path / "runs", "--labels", tmp_path / "labels.csv"


def test_a_users_own_labels(cli, own_runs):
    finished = cli(*own_runs, "--json")
    offline = methods(finished.record)["offline"]
    assert (finished.code, finished.record["runs"], finished.record["fitted_on_runs"]) == (0, 2, 0)
    assert [offline[key]["value"] for key in ("top1", "within1", "agent")] == [0.5, 1, 0.5]
    assert "left out for want of a labelled step: 1" in finished.err
    assert "'gone' matches no run" in finished.err
    assert "Offline ranker" in cli(*own_runs).out
    assert (
        cli(*own_runs, "--limit", 1, "--stretch", 1, "--context-window", 500, "--json").record["steps"] > 50
    )


def test_no_labels_is_an_error_that_says_what_to_give(cli, tmp_path):
    finished = cli("bench", "attribution", write_log(tmp_path / "run.jsonl"))
    assert (finished.code, "--labels" in finished.err) == (2, True)


def test_who_and_when_by_folder(cli, tmp_path):
    for folder, step in (("One", "3"), ("Two", "99")):
        history = [message for message in INVOICE if message["content"]]
        document = {"question": "Pay.", "history": history, "mistake_step": step, "mistake_agent": "planner"}
        write_json(tmp_path / folder / "1.json", document)
    finished = cli("bench", "attribution", tmp_path, "--json")
    assert [methods(record)["uniform_random"]["top1"]["value"] for record in finished.records] == [0.25, 0]
    assert "names none of its steps" in finished.err


def test_agentrx_counts_from_one_and_takes_the_root_cause(cli, tmp_path):
    write_json(tmp_path / "runs.json", [{"task_id": 7, "trial": 0, "reward": 0, "info": {}, "traj": INVOICE}])
    failures = [{"failure_id": 1, "step_number": 2}, {"failure_id": 2, "step_number": 4}]
    write_json(
        tmp_path / "truth.json", [{"trajectory_id": 7, "failures": failures, "root_cause": {"failure_id": 2}}]
    )
    for path in (tmp_path, tmp_path / "runs.json"):
        assert methods(cli("bench", "attribution", path, "--json").record)["offline"]["top1"]["value"] == 1


def span(name, second, kind, attributes, children=()):
    return {
        "span_id": name,
        "span_name": name,
        "timestamp": f"2025-01-01T00:00:{second:02}Z",
        "duration": "PT0.5S",
        "status_code": "Ok",
        "span_attributes": {"openinference.span.kind": kind, **attributes},
        "child_spans": list(children),
    }


def model_span(name, second, *messages):
    attributes = {}
    for side, turns in (("input", messages[:-1]), ("output", messages[-1:])):
        for number, (role, content) in enumerate(turns):
            prefix = f"llm.{side}_messages.{number}.message"
            attributes |= {f"{prefix}.role": role, f"{prefix}.content": content}
    return span(name, second, "LLM", attributes)


def test_trail_hits_any_labelled_span_and_blames_code_for_the_tools_that_it_calls(cli, tmp_path):
    task, facts = ("user", "List the facts. Who built the bridge?"), ("assistant", "Facts: none so far.")
    ask, plan = ("user", "Now write a plan."), ("assistant", "1. Search.\n2. Answer.")
    go, code = ("user", "Now proceed."), ("assistant", "I recall it.\n```py\nfinal_answer('Ada Holm')\n```")
    tool = {"tool.name": "final_answer", "input.value": '{"answer": "Ada Holm"}', "output.value": "Ada Holm"}
    children = [
        model_span("facts", 1, task, facts),
        model_span("plan", 2, task, facts, ask, plan),
        model_span("act", 3, task, facts, ask, plan, go, code),
        span("tool", 4, "TOOL", tool),
    ]
    write_json(
        tmp_path / "data/Set/t.json", {"trace_id": "t", "spans": [span("root", 0, "AGENT", {}, children)]}
    )
    write_json(tmp_path / "annotations/t.json", '{"errors": [{"location": "plan"}, {"location": "act"},]}')
    for path in (tmp_path, tmp_path / "data" / "Set"):
        assert methods(cli("bench", "attribution", path, "--json").record)["offline"]["top1"]["value"] == 1
    assert cli("investigate", tmp_path / "data", "--json").record["faults"][0]["source_id"] == "act"


def answering(request):
    text = all_text(request)
    if request.tools:
        return submit()
    if "Which step is the decisive fault" in text:
        return {"steps": [4, 3]}
    return {"fault": "Does step 3 hold" in text} if "Does step" in text else AGREE


def test_one_command_compares_safari_with_both_baselines(cli, own_runs):
    with Provider(answering) as provider:
        finished = cli(*own_runs, *model_flags(provider), "--context-window", 16000, "--jobs", 2, "--json")
    rows = methods(finished.record)
    assert {name: rows[name]["top3"]["value"] for name in ("safari", "whole_log", "step_by_step")} == {
        "safari": 0.5,
        "whole_log": 1,
        "step_by_step": 0.5,
    }
    assert rows["step_by_step"]["tokens"]["value"] > rows["whole_log"]["tokens"]["value"] > 0
    assert rows["safari"]["cost"] is None


@pytest.mark.parametrize(
    ("reply", "settings"), [("No idea.", {}), (ProviderError("down"), {}), (answering, {"max_tokens": 1})]
)
def test_prose_failures_and_spent_budgets_are_misses(reply, settings):
    runs = [LabelledRun(run_of("a", "b", "c", "d"), Labels(fault_steps=(3,)))]
    report = measure("set", runs, Plan(client=scripted_client(lambda request: reply, **settings)))
    assert [(row.top3.value, row.unanswered) for row in report.rows[:3]] == [(0, 1)] * 3
    assert (report.error is not None) == isinstance(reply, ProviderError)


def test_baselines_stay_in_the_window_and_mask_secrets():
    run = run_of("password=hunter2hunter2", *filler(60))
    script = [ContextOverflow("too long"), {"steps": [0]}, *[{"fault": False}] * 61]
    client = scripted_client(script, context_window=2000)
    baselines = Baselines(run, client, Usage(), DEFAULT_MASK)
    assert (baselines.whole_log(), baselines.step_by_step()) == ((0,), ())
    requests = client.adapter.requests
    assert all(client.size(request) + request.max_output_tokens <= 2000 for request in requests)
    assert "[0] worker" in all_text(requests[1]) and "[60] worker" in all_text(requests[-1])
    assert not any("hunter2" in all_text(request) for request in requests)


def errand(thing, seen, said):
    story = Story(f"Find the price of the {thing}.")
    story.call("get_price", {"of": thing}, f"price: {seen}")
    fault = story.say(f"The {thing} costs {said}.")
    story.call("get_stock", {"of": thing}, "plenty")
    story.say(f"You can have the {thing} for {said}.")
    return LabelledRun(story.run, Labels(fault_steps=(fault,)))


POOL = [errand("piano", "1,400", "4,100"), *(errand(f"crate{n}", 5000 + n, 5000 + n) for n in range(60))]


@pytest.mark.parametrize("windows", [1, 5, 50])
def test_stretching_keeps_labels_and_links_right_and_the_fault_findable(windows):
    original = POOL[0]
    stretched = stretch(original, POOL, windows, 500)
    steps, (fault,) = stretched.run.steps, stretched.labels.fault_steps
    assert steps[fault].text == original.run.steps[3].text
    assert sum(len(step.text) + 1 for step in steps[:fault]) / 4 >= windows * 500
    assert len(steps) - fault > fault / 3
    assert [step.index for step in steps] == list(range(len(steps)))
    assert all(steps[c.result_step].results[0].call_step == s.index for s in steps for c in s.tool_calls)
    assert sum("piano" in step.text for step in steps) == 5
    assert stretch(original, POOL, windows, 500) == stretched
    ranking = rank(stretched.run, top=25)
    # At 50 windows the filler comes round many times, which is a loop too.
    assert next(each.step for each in ranking.suspects if each.category != "loop") == fault


def test_stretching_needs_another_task():
    with pytest.raises(UsageError, match="two tasks"):
        stretch(POOL[0], POOL[:1], 1, 500)


def test_with_its_task_left_out_the_ranker_beats_a_random_step(cli, public_data):
    finished = cli("bench", "attribution", public_data / "attribution" / "whowhen", "--json")
    assert "go by the out-of-fold row" in finished.err
    for record in finished.records:
        top3 = {name: row["top3"]["value"] for name, row in methods(record).items()}
        assert 0 < record["fitted_on_runs"] < record["runs"]  # the locked tasks were not fitted on
        assert top3["offline_out_of_fold"] > top3["uniform_random"]
