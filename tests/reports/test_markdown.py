import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from safari.answers.evidence import Evidence
from safari.reports.markdown import MarkdownReport
from safari.reports.markdown_text import prose
from support.investigations import EXAMPLES
from support.reports import fault, hostile_outcomes, investigation, judgement, outcome, unreadable, write

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
LIVE_ON_GITHUB = re.compile(r"[@#$]|://|www\.|:\w+:|\[\^|GH-\d")  # in text, whatever escapes it


def summary_of(tmp_path, outcomes):
    return write(MarkdownReport, tmp_path / "r.md", outcomes).read_text(encoding="utf-8")


def inline_tokens(text):
    return [child for block in PARSER.parse(text) for child in block.children or ()]


def test_a_batch_lists_new_causes_and_urgent_runs_first(tmp_path):
    known = [outcome(investigation(fault(), is_new=False), name=f"old{n}.json") for n in range(3)]
    new = outcome(investigation(fault(agent="payer"), is_new=True), name="new.json", gate_tripped=True)
    text = summary_of(tmp_path, [outcome(investigation(status="no_fault")), unreadable(), *known, new])
    assert "**6 runs** · **1 tripped the gate** · Fault: 3 · New fault: 1 · Error: 1 · No fault: 1" in text
    assert text.index("| 1 | **New** · wrong plan · payer |") < text.index("| 3 | wrong plan · worker |")
    listed = re.findall(r"^\| [^|]+ \| `(\w+)\.", text, re.MULTILINE)
    assert listed == ["new", "old0", "old1", "old2", "broken", "run"]
    assert "Left out" not in text


def test_one_run_is_told_in_full(cli, tmp_path):
    done = cli("investigate", EXAMPLES / "run.jsonl", "--json", "--markdown", tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text(encoding="utf-8")
    spans = [token.content for token in inline_tokens(text) if token.type == "code_inline"]
    assert {quote["quote"] for one in done.record["findings"] for quote in one["evidence"]} <= set(spans)
    assert f"step {done.record['faults'][0]['step']}" in text
    assert "<details>" not in text


def test_where_a_run_parts_from_a_passing_one(cli, tmp_path):
    against = ["--against", EXAMPLES / "passing.jsonl"]
    done = cli("investigate", EXAMPLES / "run.jsonl", *against, "--json", "--markdown", tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text(encoding="utf-8")
    assert f"the runs part at step {done.record['against']['step']}" in text


def test_questions_that_fail_often_are_counted(tmp_path):
    text = summary_of(tmp_path, [outcome(judgement("yes", "no")), outcome(judgement("no", "no"))])
    assert text.index("| 2 | Is point 1 met? |") < text.index("| 1 | Is point 0 met? |")
    assert "score 0.50 · 1 of 2 yes" in text


def test_hostile_text_makes_no_markup(tmp_path):
    text = summary_of(tmp_path, hostile_outcomes())
    tokens = inline_tokens(text)
    kinds = {token.type for token in tokens}
    assert kinds == {"text", "code_inline", "strong_open", "strong_close", "html_inline"}
    assert {token.content for token in tokens if token.type == "html_inline"} == {"<br>"}
    assert not LIVE_ON_GITHUB.search(" ".join(token.content for token in tokens if token.type == "text"))
    assert {line.count("|") for line in text.split("\n") if line.startswith("|")} == {4}
    blocks = [block.content.strip() for block in PARSER.parse(text) if block.type == "html_block"]
    assert blocks == ["<details><summary>Details of 4 runs</summary>", "</details>"]


@given(st.lists(st.sampled_from([*"`*_~\\|<>[]()!@#$&;:.-+= \n'/1aé", "www", "http", "GH"])).map("".join))
@example("1. first")
@example("a_b c_ _d_e")
def test_prose_reads_back_as_it_was_written(text):
    assert [block.type for block in PARSER.parse(prose(text))][:1] in ([], ["paragraph_open"])
    tokens = inline_tokens(prose(text))
    assert "".join(token.content for token in tokens) == " ".join(text.split())
    assert all(t.type == "code_inline" or not LIVE_ON_GITHUB.search(t.content) for t in tokens)


def test_a_huge_batch_fits_and_says_what_it_left_out(tmp_path):
    wide = "🙂 é " * 200
    quotes = [Evidence(0, wide, 0, len(wide))] * 3
    many = [
        outcome(investigation(fault(0, *quotes, summary=wide, agent=f"{n}{wide}")), name=f"{n}.json")
        for n in range(600)
    ]
    text = summary_of(tmp_path, [*many, outcome(investigation(fault()), name="last", gate_tripped=True)])
    assert len(text.encode()) < 1024 * 1024
    assert "#### `last`" in text
    rows, details = len(re.findall(r"^\|.*Fault\*\* \|", text, re.MULTILINE)), text.count("\n#### ")
    assert f"rows of {601 - rows} less urgent runs, and the details of {601 - details} less" in text
    assert "| 581 | *581 others* |" in text


def test_one_huge_run_is_cut_short(tmp_path):
    text = summary_of(tmp_path, [outcome(judgement(*["yes"] * 2000, "no"))])
    assert "Reason 2000." in text
    assert "The rest of this run is left out" in text
