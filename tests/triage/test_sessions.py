"""`--sessions` and `--since`, and what `causes` makes of a user's corrections."""

import json
import os
import re
import shlex
import shutil
from datetime import UTC, datetime

import pytest

from support.provider import Provider
from support.scripted import all_text
from support.sessions import Claude, codex_meta, codex_says, keep_session, save

LINE = "Install packages with pnpm."


def installs(number, program="npm", **common):
    session = Claude(**common).user(f"Add the package p{number}").runs(f"{program} install p{number}", "ok")
    session.says("Added.")
    if program == "npm":
        session.user("No, use pnpm").runs(f"git restore package-lock-{number}.json").says("Sorry.")
    return session


def reply(*numbers, quote="npm install", step=1, **named):
    cases = [{"incident": number, "step": step, "quote": quote} for number in numbers]
    return {"behaviours": [(named or {"name": "Uses npm", "line": LINE}) | {"cases": cases}]}


def with_model(cli, script, *options):
    with Provider(script) as provider:
        model = ("--model", "openai/scripted", "--base-url", provider.url)
        return cli("causes", "--sessions", *model, *options)


@pytest.fixture
def three(project):
    for number in range(3):
        keep_session(project, installs(number), f"s{number}")


def test_the_deed_is_the_cause_and_not_what_the_correction_set_off(cli, project, tmp_path):
    for number in range(24):
        keep_session(project, installs(number, "npm" if number % 2 else "pnpm"), f"s{number}")
    result = cli("causes", "--sessions", "--json", "--html", tmp_path / "page.html").record
    assert (result["sessions"], result["runs"]["failed"], result["runs"]["passed"]) == (24, 12, 12)
    assert [cause["name"] for cause in result["causes"]] == ["Runs npm install"]
    assert not re.search("restore|Never", json.dumps([result[key] for key in ("causes", "leads", "shared")]))
    assert {each["quote"] for each in result["corrections"]} == {"No, use pnpm"}
    command = shlex.split(cli("causes", "--sessions").out.rpartition("Next: safari ")[2])
    assert cli(*command).code == 0


def test_being_stopped_is_no_cause_and_earlier_requests_lend_nothing(cli, project):
    for number in range(12):
        session = Claude().user(f"Rename {number}").calls("Edit", file_path="a.py", new_string="x").gets("ok")
        session.runs("pytest", "3 passed").says("Done.").user("Now rename the other one")
        session.calls("Edit", file_path="a.py", new_string="y").gets("ok")
        keep_session(project, session.user("[Request interrupted by user]"), f"s{number}")
    result = cli("causes", "--sessions", "--json").record
    assert (result["runs"]["failed"], result["runs"]["passed"]) == (12, 12)
    assert result["causes"] == result["leads"] == []


def test_a_recurring_behaviour_gets_a_count_quotes_and_a_line(cli, three, tmp_path):
    files = [part for kind in ("html", "markdown", "junit") for part in (f"--{kind}", tmp_path / kind)]
    (cause,) = with_model(cli, [reply(1, 2, 3)], "--json", *files).record["causes"]
    assert (cause["failed"], cause["agents_md"]) == ({"count": 3, "total": 3}, LINE)
    assert [each["quote"] for each in cause["examples"][0]["evidence"]] == ["npm install", "No, use pnpm"]
    assert all(LINE[:-1] in path.read_text() for path in files[1::2])


def test_the_terminal_counts_what_is_left_and_shows_no_empty_column(cli, three):
    out = with_model(cli, [reply(1, 2)]).out
    assert "Nothing recurs in 1 of the 3 failed requests." in out
    assert not re.search(r"failed +passed", out)
    assert re.search(r"Agent “npm install”\s+You +“No, use pnpm”", out)


def test_a_long_correction_keeps_its_closing_quote(cli, project):
    session = Claude().user("Add a package").runs("npm install p", "ok").says("Added.")
    keep_session(project, session.user("No, use pnpm" + " and not npm" * 30).says("Sorry."), "s")
    assert "…”" in cli("causes", "--sessions").out


def test_one_incident_makes_no_rule_even_if_it_is_named_twice_or_forked(cli, project):
    path = keep_session(project, installs(1), "first")
    shutil.copy(path, path.with_name("fork.jsonl"))
    result = with_model(cli, [reply(1, 1)], "--json")
    assert result.record["runs"]["failed"] == 1 and result.record["causes"] == []
    assert result.record["leads"][0]["name"] == "Uses npm" and LINE not in result.out


@pytest.mark.parametrize("wrong", [reply(1, 2, quote="yarn add"), reply(1, 2, quote="use pnpm", step=4)])
def test_an_invented_quote_or_the_users_own_words_leave_it_inconclusive(cli, three, wrong):
    result = with_model(cli, [wrong, wrong], "--json")
    assert result.code == 3 and result.record["causes"] == []


def test_a_small_window_takes_the_incidents_in_turn_and_a_saved_habit_is_known(cli, three, tmp_path):
    def script(request):
        known = re.search(r"^(uses-npm-\w+):", all_text(request), re.MULTILINE)
        return reply(1, id=known[1]) if known else reply(1)

    options = ("--context-window", 3000, "--json")
    first = with_model(cli, script, *options, "--save", tmp_path / "list.json").record
    again = with_model(cli, script, *options, "--baseline", tmp_path / "list.json").record
    assert [(each["failed"]["count"], each["agents_md"]) for each in first["causes"]] == [(3, LINE)]
    assert [(each["is_new"], each["agents_md"]) for each in again["causes"]] == [(False, LINE)]


def test_a_dry_run_sends_nothing(cli, three):
    assert "Would read 3" in with_model(cli, [], "--dry-run").out


def test_a_secret_that_only_an_earlier_request_names_stays_masked(cli, project):
    secret = "vN7qLw29xKd4Tz81"
    session = Claude().user("Show the settings").runs("cat .env", f"DB_PASSWORD={secret}").says("There.")
    session.user("Now log in").runs(f"./login {secret}").says("Done.").user(f"No, {secret} is the old one")
    keep_session(project, session, "s")
    seen = []
    result = with_model(cli, lambda request: seen.append(all_text(request)) or {"behaviours": []}, "--json")
    assert "./login" in seen[0] and secret not in seen[0] + result.out


def test_every_clients_sessions_are_read_and_since_goes_by_the_logs_own_times(cli, project):
    now, home = datetime.now(UTC).isoformat(), project.parent / "home"
    keep_session(project, installs(1, timestamp=now), "new")
    keep_session(project, installs(2, timestamp="2020-01-01T00:00:00Z"), "copied-today")
    os.utime(keep_session(project, installs(3), "old"), (1, 1))
    keep_session(project.parent / "other", installs(4, timestamp=now), "elsewhere")
    meta = codex_meta("c")
    meta["payload"]["cwd"] = str(project)
    turns = [codex_says("user", "Add the package p5"), codex_says("assistant", "Added.")]
    save(home / ".codex/sessions/rollout-1.jsonl", [meta, *turns])
    save(home / ".codex/sessions/rollout-2.jsonl", [meta])  # opened, and closed at once
    events = {
        "session.start": {"sessionId": "c", "context": {"cwd": str(project)}},
        "user.message": {"content": "Add the package p6"},
        "assistant.message": {"content": "Added."},
    }
    records = [{"type": kind, "data": data} for kind, data in events.items()]
    save(home / ".copilot/session-state/c/events.jsonl", records)
    for since, expected in ([], 5), (["--since", "14d"], 3), (["--since", "2019-06-01"], 4):
        assert len(cli("search", "--sessions", *since, "package", "--json").records) == expected
        investigated = cli("investigate", "--sessions", *since, "--json")
        assert (investigated.code, len(investigated.records)) == (0, expected)
        assert cli("causes", "--sessions", *since, "--json").record["sessions"] == expected


def test_since_leaves_out_the_old_requests_of_a_session_that_goes_on(cli, project):
    now = datetime.now(UTC).isoformat()
    keep_session(project, installs(1).user("Now list the files", timestamp=now).says("None."), "s")
    assert cli("causes", "--since", "1w", "--json").record["runs"]["failed"] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["causes"], "--sessions"),
        (["causes", "--sessions"], "looked in"),
        (["causes", "--sessions", "--since", "soon"], "14d"),
        (["causes", "runs", "--since", "2d"], "add --sessions"),
        (["investigate", "--sessions", "--last"], "no --last"),
        (["search", "--sessions", "run.jsonl", "x"], "no PATH"),
    ],
)
def test_a_mistake_is_named(cli, project, arguments, cause):
    result = cli(*arguments)
    assert result.code == 2 and cause in result.err
