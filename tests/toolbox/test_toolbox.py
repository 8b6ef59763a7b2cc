import inspect
import re

import jsonschema
import pytest

from safari.answers.faults import Category
from safari.llm.tokens import estimate
from safari.toolbox.memory import Memory
from safari.toolbox.toolbox import TOOL_NAMES, Toolbox, tool_spec
from safari.toolbox.view import BadCall, RunView
from support.investigations import filler, run_of


def toolbox(run):
    return Toolbox(RunView(run), Memory(), estimate)


def use(run, name, tokens=1000, **arguments):
    return toolbox(run).call(name, arguments, tokens)


@pytest.mark.parametrize("name", TOOL_NAMES)
def test_each_tool_file_matches_its_handler(name):
    spec = tool_spec(name)
    jsonschema.Draft202012Validator.check_schema(spec.parameters)
    handler = Memory.remember if name == "remember" else getattr(Toolbox, name)
    taken = [p for p in inspect.signature(handler).parameters.values() if p.name not in ("self", "tokens")]
    assert spec.name == name
    assert list(spec.parameters["properties"]) == [p.name for p in taken]
    assert spec.parameters.get("required", []) == [p.name for p in taken if p.default is p.empty]


def test_submit_offers_the_documented_categories():
    fault = tool_spec("submit").parameters["properties"]["faults"]["items"]
    assert fault["properties"]["category"]["enum"] == list(Category)


@pytest.mark.parametrize("tokens", [250, 1000, 4000])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("outline", {}),
        ("outline", {"start": 0, "end": 40}),
        ("read_segment", {"start": 0, "end": 9999}),
        ("read_segment", {"start": 1}),
        ("search", {"pattern": ".+"}),
        ("trace_origin", {"text": "shelf"}),
        ("diff", {"a": 0, "b": 1}),
        ("remember", {"notes": "long " * 9000}),
    ],
)
def test_results_are_capped(name, arguments, tokens):
    run = run_of("start", "語 line\n" * 20_000, *filler(1000))
    assert estimate(use(run, name, tokens, **arguments)) <= tokens


def test_following_the_pages_of_a_long_step_gives_all_of_it():
    text = " ".join(map(str, range(3000)))
    run, seen, offset = run_of(text), "", 0
    while offset is not None:
        page = use(run, "read_segment", 500, start=0, offset=offset)
        seen += page.split("\n")[2]
        more = re.search(r"More: read_segment\(start=0, offset=(\d+)", page)
        offset = int(more[1]) if more else None
    assert seen == text
    assert "\n2998 2999\n" in use(run, "read_segment", start=0, offset=-9)


def test_a_long_step_does_not_hide_its_neighbours_and_counts_as_partly_read():
    tools = toolbox(run_of("first", "x " * 50_000, "third"))
    page = tools.call("read_segment", {"start": -5, "end": 99}, 1000)
    assert "first" in page and "third" in page and "left out" in page
    tools.mark_delivered()
    assert (tools.memory.read, tools.memory.partly_read) == ({0, 2}, {1})


def test_search_pages_through_every_step():
    run, steps, offset = run_of(*filler(60)), [], 0
    while offset is not None:
        page = use(run, "search", 400, pattern=r"SHELF \d+", offset=offset)
        assert page.startswith("60 hit(s)")
        steps += map(int, re.findall(r"\[step (\d+)", page))
        more = re.search(r"offset=(\d+)", page)
        offset = int(more[1]) if more else None
    assert steps == list(range(60))


def test_search_filters_and_is_remembered(invoice_run):
    tools = toolbox(invoice_run)
    assert "1 step(s): 4" in tools.call("search", {"pattern": "77", "agent": "Planner"}, 500)
    assert tools.call("search", {"pattern": "paid", "end": "3"}, 500) == "no hits"
    assert "No step has that agent" in tools.call("search", {"pattern": "77", "agent": "nobody"}, 500)
    assert str(tools.memory.searches[1]) == 'search("paid", end=3): no hits'


@pytest.mark.parametrize("pattern", ["^b$", r"\Ab\z", "(?-m)^b$"])
def test_anchors_hold_at_each_steps_ends(pattern):
    assert use(run_of("a", "b", "c"), "search", pattern=pattern).startswith("1 hit(s)")
    assert use(run_of("a", "b", "c"), "search", pattern=r"a\sb") == "no hits"


def test_search_is_safe_from_backtracking_and_cannot_probe_a_secret():
    run = run_of("a" * 5000 + "!", "password=hunter2-and-more")
    assert use(run, "search", pattern="(a+)+$") == "no hits"
    assert use(run, "search", pattern="password=h") == "no hits"
    assert use(run, "search", pattern="=h|[*]{9}") == use(run, "search", pattern="=x|[*]{9}") != "no hits"


def test_trace_origin_tells_supplied_from_invented(invoice_run):
    assert "came from a tool result" in use(invoice_run, "trace_origin", text="1400")
    invented = use(invoice_run, "trace_origin", text="4,100")
    assert "first at step 3, in 2 step(s), in no tool result" in invented
    assert "It is in the task" in use(invoice_run, "trace_origin", text="invoice 77")
    assert "in no step" in use(invoice_run, "trace_origin", text="100")


def test_outline_collapses_repeats_and_coarsens():
    assert "2-5 repeat 0, 1" in use(run_of(*["try", "fail"] * 3), "outline")
    coarse = use(run_of(*filler(5000)), "outline")
    assert "-4999 " in coarse and "Each line covers" in coarse


def test_diff_shows_what_changed():
    result = use(run_of("a = 1\nb = 2", "a = 1\nb = 3"), "diff", a=0, b=1)
    assert "-b = 2\n+b = 3" in result


def test_remember_adds_notes_and_replaces_hypotheses():
    tools = toolbox(run_of("x"))
    tools.call("remember", {"notes": "one", "hypotheses": ["old"]}, 500)
    tools.call("remember", {"notes": "two", "hypotheses": [{"step": 0, "summary": "new"}]}, 500)
    shown = tools.call("remember", {}, 500)
    assert "- one\n- two" in shown and "step 0: new" in shown and "old" not in shown
    tools.call("remember", {"notes": "both", "condense": True}, 500)
    assert tools.memory.notes == ["both"]


def test_instructions_outside_the_steps_can_be_read():
    assert "Never refund" in use(run_of("x", instructions="Never refund."), "read_segment", start=-1)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("search", {"pattern": "("}, "not valid"),
        ("search", {"pattern": "paid|"}, "empty text"),
        ("search", {}, "`pattern` is missing"),
        ("read_segment", {"start": "soon"}, "integer"),
        ("read_segment", {"start": 3, "end": 1}, "ends before"),
        ("diff", {"a": 0, "b": 50}, "no step 50"),
    ],
)
def test_a_wrong_call_names_its_cause(invoice_run, name, arguments, cause):
    with pytest.raises(BadCall, match=cause):
        use(invoice_run, name, **arguments)


def test_a_search_reports_a_rule_that_is_in_no_step():
    run = run_of("Refunded 500.", instructions="Never refund over 100.")
    assert "Never refund over 100." in use(run, "search", pattern="never")
    assert "Never" not in use(run, "search", pattern="500")
