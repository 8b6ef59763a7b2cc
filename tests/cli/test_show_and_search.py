import pytest

from support.investigations import write_log

KEY = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("steps", "shown"), [("1:2", [1, 2]), ("3", [3]), ("3:", [3, 4]), (":1", [0, 1]), ("3:99", [3, 4])]
)
def test_ranges_include_both_ends_and_are_clamped(cli, log, steps, shown):
    assert [step["step"] for step in cli("show", log, steps, "--json").record["steps"]] == shown


@pytest.mark.parametrize("steps", ["4:1", "a:b", "1-2"])
def test_a_wrong_range_is_a_usage_error(cli, log, steps):
    result = cli("show", log, steps)
    assert result.code == 2 and steps in result.err


def test_search_offsets_hold_against_show(cli, tmp_path):
    log = write_log(tmp_path / "run.jsonl", [{"role": "user", "content": f"😀 {KEY} é Total"}])
    (match,) = cli("search", log, "t.tal", "--json").record["matches"]
    text = cli("show", log, "--json").record["steps"][0]["text"]
    assert text[match["start"] : match["end"]] == "Total" and KEY not in text + match["snippet"]
    assert KEY in cli("show", log, "--no-redact").out


def test_search_filters_limits_and_literals(cli, log):
    def steps(*flags):
        return [match["step"] for match in cli("search", log, *flags, "--json").record["matches"]]

    assert steps("77", "--agent", "planner") == [4] and steps("77", "--steps", "1:2") == [1, 2]
    assert steps("read_invoice(", "-F") == [1] and steps("absent") == []
    assert "There are more" in cli("search", log, "77", "--limit", 1).out
    assert cli("search", log, "(").code == 2


@pytest.mark.parametrize("arguments", [["show"], ["show", "--outline"], ["search", "."]])
def test_log_text_stays_inert(cli, tmp_path, arguments):
    text = "[/etc/passwd] [bold]x \x1b]52;c;aGk=\x07 \x9b31m \u202e :smile:"
    messages = [{"role": "user", "content": text}, {"role": "assistant", "name": text, "content": text}]
    result = cli(arguments[0], write_log(tmp_path / "run.jsonl", messages), *arguments[1:])
    assert result.code == 0 and "[/etc/passwd] [bold]x" in result.out
    assert not set("\x1b\x07\x9b\u202e😄") & set(result.out)


def test_a_system_prompt_outside_the_steps_is_shown_and_searched(cli, tmp_path):
    body = {"system": f"Never refund. {KEY}", "messages": [{"role": "user", "content": "Refund me."}]}
    log = write_log(tmp_path / "run.jsonl", [body])
    shown, found = cli("show", log), cli("search", log, "never")
    assert "Never refund." in shown.out and "Never refund." in found.err and KEY not in shown.out + found.err
