"""What the model's tools leave out, and what they must not."""

import json
import re

import pytest

import safari
from safari.llm.tokens import estimate
from safari.toolbox.evidence import locate
from safari.toolbox.memory import Memory
from safari.toolbox.opening import Opening
from safari.toolbox.toolbox import Toolbox
from safari.toolbox.view import RunView
from support.investigations import filler, run_of

LISTING = "".join(f"src/module_{n}.py\n" for n in range(60))
METADATA = json.dumps({"meta_tags": {f"og:tag{n}": f"zebra {n}" for n in range(30)}}, indent=4)


def use(run, name, tokens=1000, **arguments):
    return Toolbox(RunView(run), Memory(), estimate).call(name, arguments, tokens)


def chat(*turns):
    return safari.load([{"role": role, "content": text} for role, text in turns])[0]


@pytest.mark.parametrize("end", [0, 1])
def test_a_read_leaves_out_metadata_but_its_offset_opens_it(end):
    run = run_of(f"I opened the page.\n{METADATA}\nThe fee is 12.", "Next.")
    page = use(run, "read_segment", start=0, end=end)
    assert "zebra" not in page and "The fee is 12." in page
    assert "zebra 29" in use(run, "read_segment", start=0, offset=int(re.search(r"offset=(\d+)", page)[1]))


def test_colour_codes_are_not_shown_and_need_not_be_quoted():
    run = run_of("test_a \x1b[31mFAILED\x1b[0m in te\x1b[1mst.py")
    assert "test_a FAILED in test.py" in use(run, "read_segment", start=0)
    assert locate(RunView(run), 0, "test_a FAILED in test.py").quote == run.steps[0].text


def test_a_listing_is_shown_once_and_what_is_new_in_it_stays():
    page = use(run_of(LISTING, LISTING + "src/new.py\n"), "read_segment", start=0, end=1)
    assert page.count("module_30") == 1 and "shown in step 0" in page and "src/new.py" in page


def test_a_long_step_keeps_its_useful_middle():
    rows = [f"row {n} of the table" for n in range(3000)]
    rows[1000], rows[2000] = "KeyError: 'fee'", "The harbour ferry leaves at 9."
    run = run_of("Look.", "\n".join(rows), "Done.", task="When does the harbour ferry leave?")
    page = use(run, "read_segment", 600, start=0, end=2)
    assert all(part in page for part in (rows[0], rows[1000], rows[2000], rows[-1], "Done."))


def test_a_negative_offset_reaches_the_end():
    assert "the end" in use(run_of("word " * 9000 + "the end"), "read_segment", 300, start=0, offset=-20_000)


def test_search_reaches_every_step_and_shows_a_repeated_passage_once():
    busy = "".join(f"fee number {n}. {'Filler words. ' * 9}" for n in range(50))
    page = use(
        run_of(busy, busy, busy, *["The fee is due."] * 20, "A late fee."), "search", 250, pattern="fee"
    )
    assert page.count("The fee is due.") == 1 and "again in step 4, 5" in page and "A late fee." in page
    assert "More, in step(s) " in use(run_of(*filler(60)), "search", 300, pattern=r"shelf \d+")


def test_the_outline_drops_sentences_and_wrappers_that_every_step_has():
    texts = [
        f"Opened page {n}. {'This is the view from the browser. ' * 6}It says {n * 7}." for n in range(9)
    ]
    lines = use(run_of(*texts, "<returncode>0</returncode>\n<output>\nok\n</output>"), "outline")
    assert "It says 56." in lines and "browser" not in lines and "returncode" not in lines


def test_remember_echoes_nothing_unless_asked_and_says_when_it_is_full():
    assert use(run_of("x"), "remember", notes="one") == "Saved."
    assert "condense" in use(run_of("x"), "remember", notes="long " * 9000)


def test_a_harness_message_is_not_the_users():
    nudge = "Please always provide EXACTLY ONE action in triple backticks."
    mixed = "<system-reminder>Be brief.</system-reminder> Make it blue."
    run = chat(("user", "Paint it."), ("assistant", "Hm."), ("user", nudge), ("user", mixed))
    view = RunView(run)
    assert [view.label(2), view.label(3)] == ["step 2 · harness", "step 3 · user"]
    requests = Opening(view, run.task).requirements(2000)
    assert "Make it blue." in requests and "EXACTLY" not in requests


def test_a_submitted_diff_is_the_outcome_and_its_source_change_comes_first():
    def changed(name, header, body):
        return f"diff --git a/{name} b/{name}\n{header}--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n{body}\n"

    scratch = [changed(f"{name}.py", "new file mode 100644\n", "+print(1)\n" * 900) for name in "az"]
    patch = scratch[0] + changed("lib/fee.py", "", "-rate = 1\n+rate = 2") + scratch[1]
    command = "```bash\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff\n```"
    turns = [("user", "Mend the fee."), ("assistant", command), ("user", patch)]
    messages = [{"role": role, "content": text} for role, text in turns]
    (run,) = safari.load({"trajectory_format": "mini-swe-agent-1", "messages": messages})
    opening = Opening(RunView(run), run.task).render(3000, whole=False)
    assert "Final answer: none" not in opening and "z.py" in opening
    assert opening.index("+rate = 2") < opening.index("a.py")


def test_a_phrase_copied_from_the_outline_is_found_across_a_line_break():
    assert use(run_of("I clicked 'Late\nfees'."), "search", pattern="late fees").startswith("1 hit")
