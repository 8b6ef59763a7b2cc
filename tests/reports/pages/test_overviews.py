"""The pages of causes, compare and replay, whose every name opens a run at its step."""

import re

import pytest

from safari.masking import DEFAULT_MASK
from safari.replaying.result import Discarded, Drift, Replay, Trial
from safari.replaying.settings import ReplaySettings
from safari.reports.html.replay_page import write_replay_page
from safari.results import RunInfo
from support.browser import visit
from support.investigations import filler, run_of
from support.jobs import NO_RUNNER, harbor_trial
from support.nightly import TUESDAY, analyst, calling, two_bugs, write_runs
from support.provider import Provider
from support.reports import HOSTILE

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)

CURRENT = ".step[aria-current] .number"
PHONE = {"width": 390, "height": 700}


def test_a_cause_names_all_its_runs_and_opens_each_at_its_step(browser, cli, tmp_path):
    runs = write_runs(tmp_path / "night.jsonl", [*two_bugs(), calling(["get_a"], False)])
    cause = cli("causes", runs, "--json", "--html", tmp_path / "r.html").record["causes"][0]
    with visit(browser, tmp_path / "r.html") as page:
        entry = page.locator(".entry", has_text=cause["name"])
        entry.locator("summary").click()
        expect(entry.locator(".chip")).to_have_count(12)
        name, step = entry.locator(".chip").last.inner_text().split(" · step ")
        entry.locator(".chip").last.click()
        expect(page.locator(".run-name b:visible")).to_contain_text(name)
        expect(page.locator(CURRENT)).to_have_text(step)
        expect(page.locator(".card:visible h3").first).to_contain_text(cause["name"])
        expect(page.locator("#position")).to_have_text("12 of 12")
        page.keyboard.press("[")
        expect(page.locator("#position")).to_have_text("11 of 12")
        expect(page.locator(".step[aria-current] mark").first).to_be_in_viewport()

        page.keyboard.press("u")
        quoted = entry.locator(".quote q").first.inner_text()
        entry.locator(".quote").first.click()
        expect(page.locator("#steps mark", has_text=quoted)).to_be_in_viewport()
        page.go_back()
        page.click(".tile:has-text('no cause found')")
        expect(page.locator("#runs .name:visible")).to_have_text([re.compile("#r48$")])


def test_a_job_leads_with_the_graders_fault_and_opens_its_output(browser, cli, tmp_path):
    job = tmp_path / "job"
    for task, reward in [("sum", 1), ("sort", 1), ("merge", 0)]:
        harbor_trial(job, task, reward)
    for task in ("parse", "print"):
        harbor_trial(job, task, 0, output=NO_RUNNER)
    files = {flag: tmp_path / f"r.{flag}" for flag in ("html", "markdown", "junit")}
    cli("causes", job, *(f"--{flag}={path}" for flag, path in files.items()))
    for text in (files["markdown"].read_text(), files["junit"].read_text()):
        assert all(
            words in text for words in ("2 not graded", "the grader's fault", "pytest: command not found")
        )
    with visit(browser, files["html"]) as page:
        expect(page.locator(".fault").first).to_contain_text(re.compile("2.*the grader's fault", re.DOTALL))
        page.click(".tile:has-text('no cause found')")
        expect(page.locator("#runs .name:visible")).to_have_text([re.compile("merge__x1")])
        page.click(".fault summary")
        page.click(".fault .chip:text('print__x1')")
        expect(page.locator("#grader mark").last).to_contain_text("pytest: command not found")
        page.keyboard.press("[")
        expect(page.locator(".run-name:visible")).to_contain_text(re.compile("Not graded.*parse__x1"))
        expect(page.locator("#grader mark").last).to_be_visible()


def test_of_two_equally_sure_causes_the_commoner_comes_first(browser, cli, tmp_path):
    cli("causes", TUESDAY, "--html", tmp_path / "r.html")
    with visit(browser, tmp_path / "r.html") as page:
        first, second = map(int, page.locator(".shares > span:nth-child(3) b").all_text_contents())
        assert first > second


def test_a_models_cause_opens_its_runs(browser, cli, tmp_path):
    runs = write_runs(tmp_path / "night.jsonl", two_bugs(8, 12))
    with Provider(analyst) as provider:
        model = ["--model", "openai/test", "--base-url", provider.url]
        cli("causes", runs, *model, "--html", tmp_path / "r.html")
    with visit(browser, tmp_path / "r.html") as page:
        page.click(".entry .name:text('Refunds to another card')")
        expect(page.locator("#runs .name:visible")).to_have_count(8)
        page.locator("#runs .name:visible").last.click()
        expect(page.locator(".step[aria-current]")).to_contain_text("refund({")


def test_compare_marks_where_long_calls_differ_and_opens_both_runs(browser, cli, tmp_path):
    def version(name, seat, passed):
        booking = ("book_flight", {"notes": HOSTILE[:90] + "No meal. " * 80, "seat": seat}, {})
        runs = [calling(["get_a", booking], passed, "trip"), calling(["get_a"], not passed, "lookup")]
        return write_runs(tmp_path / f"{name}.jsonl", runs)

    cli("compare", version("old", "12A", True), version("new", "31F", False), "--html", tmp_path / "r.html")
    with visit(browser, tmp_path / "r.html") as page:
        expect(page.locator(".parting mark")).to_have_text(["12A", "31F"])
        page.click(".parting .good a")
        expect(page.locator(".step[aria-current]")).to_contain_text("12A")
        expect(page.locator("#position")).to_have_text("2 of 2")
        page.keyboard.press("[")
        expect(page.locator(".step[aria-current]")).to_contain_text("31F")
        page.keyboard.press("u")
        page.click(".tasks h3 a:text('lookup')")
        expect(page.locator(".run-name:visible")).to_contain_text(re.compile("Passed.*new.jsonl#r1"))
        expect(page.locator("img")).to_have_count(0)


def replay_page(tmp_path, result):
    run = run_of(*filler(40))
    write_replay_page(
        tmp_path / "replay.html", run, RunInfo.of(run), result, ReplaySettings(mask=DEFAULT_MASK)
    )
    return tmp_path / "replay.html"


def test_a_confirmed_step_has_one_figure_and_shows_on_a_phone(browser, tmp_path):
    tries = (Trial(0, 2, 2), Trial(36, 8, 9), Trial(38, 0, 7))
    fresh = (Trial(36, 5, 5), Trial(38, 0, 5))
    result = Replay("confirmed", 36, replays=18, trials=tries, confirmation=fresh, excerpt="Checked shelf 36")
    with visit(browser, replay_page(tmp_path, result), viewport=PHONE) as page:
        expect(page.locator(".counts b").first).to_have_text("5 of 5 pass")
        expect(page.locator("tr.decides")).to_contain_text("5 of 5 pass")
        expect(page.locator("#replay")).not_to_contain_text("8 of 9")
        expect(page.locator("#replay .note")).to_contain_text(
            re.compile("after the search.*6 tries", re.DOTALL)
        )
        label = page.locator("text.decides").bounding_box()
        assert 0 < label["x"] < PHONE["width"] - label["width"]
        page.click("text.decides")
        expect(page.locator(CURRENT)).to_have_text("36")
        expect(page.locator(".step.bad .badge")).to_have_text("decides")


def test_an_inconclusive_replay_blames_no_step_and_leads_to_the_drift(browser, tmp_path):
    drifted = Discarded("drift", 2, "the agent left the log", Drift(9, "12 left", HOSTILE))
    result = Replay(
        "inconclusive", lead=6, reason="too few tries", trials=(Trial(6, 1, 1),), discarded=(drifted,)
    )
    with visit(browser, replay_page(tmp_path, result)) as page:
        expect(page.locator("#replay h1")).to_contain_text("Inconclusive: too few tries")
        page.click("#replay dt a")
        expect(page.locator(CURRENT)).to_have_text("9")
        expect(page.locator(".pin text")).to_have_text(["likeliest", "drift"])
        expect(page.locator(".bad, img")).to_have_count(0)


def test_the_theme_carries_from_one_page_to_the_next(browser, tmp_path):
    path = replay_page(tmp_path, Replay("not_confirmed", reason="it always fails"))
    other = path.with_name("replay.html.other.html")
    other.write_bytes(path.read_bytes())
    with visit(browser, path) as page:
        page.keyboard.press("t")
        page.goto(other.as_uri())
        expect(page.locator("nav")).to_have_css("background-color", "rgb(28, 31, 37)")
