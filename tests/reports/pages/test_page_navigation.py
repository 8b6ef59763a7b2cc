"""Finding one's way in the HTML report: the address, search, the alarm, a phone and the keyboard."""

import re
from dataclasses import replace

import pytest

from safari.answers.findings import Finding
from support.browser import visit
from support.investigations import EXAMPLES, filler, run_of
from support.reports import fault, investigation, outcome, quote

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)

CURRENT = ".step[aria-current] .number"
PHONE = {"width": 390, "height": 700}


def long_run(**changes):
    texts = filler(200)
    texts[150] = "A needle, and another needle."
    return outcome(investigation(fault(60, **changes), fault(90, verified=False)), run_of(*texts))


def two_causes():
    return [
        outcome(investigation(fault(1)), run_of("Start.", "Plums."), "a.json"),
        outcome(investigation(fault(0)), run_of("Pears.", "Then a quince."), "b.json"),
        outcome(investigation(fault(agent="payer")), run_of("A quince too."), "c.json"),
    ]


def test_the_address_follows_every_move(browser, report):
    with visit(browser, report(long_run())) as page:
        expect(page.locator(CURRENT)).to_have_text("60")
        entries = page.evaluate("history.length")
        for keys, step in [("j", 61), ("e", 90), ("g7\n", 7)]:
            page.keyboard.type(keys)
            expect(page).to_have_url(re.compile(f"#run-1/{step}$"))
        page.locator(".pin text").first.click()
        expect(page).to_have_url(re.compile("#run-1/60$"))
        for _ in range(3):  # the second and third are repeats of a held key
            page.keyboard.down("j")
        page.keyboard.up("j")
        expect(page).to_have_url(re.compile("#run-1/63$"))
        page.keyboard.type("/needle\n")
        expect(page).to_have_url(re.compile(r"#run-1/150\?find=needle&match=2$"))
        assert page.evaluate("history.length") == entries
        page.reload()
        expect(page.locator(CURRENT)).to_have_text("150")
        expect(page.locator("#found")).to_have_text("2 of 2 matches")


def test_an_address_out_of_range_opens_what_it_can(browser, report):
    address = "#run-1/999/5?find=needle&match=77&view=constructor&search=%"
    with visit(browser, report(long_run()), address) as page:
        expect(page.locator(CURRENT)).to_have_text("199")


def test_back_after_a_reload_keeps_the_cause_and_the_search(browser, report):
    with visit(browser, report(*two_causes())) as page:
        listed = page.locator("#runs .name:visible")
        page.click(".group .name:has-text('worker')")
        page.fill("#find-runs", "a quince")
        expect(listed).to_have_text(["b.json"])
        listed.click()
        expect(page.locator("mark.current")).to_have_text("a quince")
        page.reload()
        expect(page.locator("#position")).to_have_text("1 of 1")
        page.go_back()
        expect(listed).to_have_text(["b.json"])
        expect(page.locator("#find-runs")).to_have_value("a quince")
        expect(page.locator("#overview [aria-pressed=true]")).to_contain_text("worker")


def test_every_match_is_shown_in_turn(browser, report):
    far_apart = "".join(f"{'Some filler. ' * 200}work{n} " for n in range(15))
    run = replace(run_of("Start.", far_apart, "Work and work.", task="Start."), instructions="Do the work.")
    for step in run.steps:
        step.agent = "worker" if step.index == 2 else "clerk"
    with visit(browser, report(outcome(investigation(fault()), run)), "#run-1?find=work") as page:
        current, seen = page.locator("mark.current"), []
        for number in range(1, 20):
            expect(page.locator("#found")).to_have_text(f"{number} of 19 matches")
            expect(current).to_be_in_viewport()
            seen.append(current.evaluate("mark => (mark.nextSibling?.textContent ?? '').split(' ')[0]"))
            page.keyboard.press("n")
        assert seen == [".", *map(str, range(15)), "er", "", "."]
        for button, number in [("Previous match", 19), ("Previous match", 18), ("Next match", 19)]:
            page.get_by_label(button).click()
            expect(page.locator("#found")).to_have_text(f"{number} of 19 matches")


def test_the_last_of_thousands_of_matches_in_a_step(browser, report):
    with visit(browser, report(outcome(investigation(fault()), run_of("ab " * 2500 + "ab!")))) as page:
        page.fill("#find", "ab")
        page.keyboard.press("Shift+Enter")
        expect(page.locator("#found")).to_have_text("2,501 of 2,501 matches")
        expect(page.locator("mark.current")).to_be_in_viewport()
        assert page.locator("mark.current").evaluate("mark => mark.nextSibling.textContent") == "!"


def test_search_goes_through_the_log_and_not_through_the_findings(browser, report):
    told = outcome(
        investigation(fault()), replace(run_of("Start."), instructions="Never sell figs."), "d.json"
    )
    with visit(browser, report(*two_causes(), told)) as page:
        for query, hits in [("sell figs", ["the instructions"]), ("Mend it", []), ("b.json", ["its name"])]:
            page.fill("#find-runs", query)
            expect(page.locator("#listed")).to_have_text(f"{len(hits)} of 4 runs")
            expect(page.locator(".hits:visible")).to_have_text([f"Found in {place}" for place in hits])


def test_a_quote_pasted_from_its_card_is_found(browser, report):
    short, long = "def total():\n\treturn  4100", "First line.\n" + "Row of figures.\n" * 40 + "Last line."
    run = run_of("Start.", f"See {short} here.", long)
    cited = fault(0, quote(run, 1, short), quote(run, 2, long))
    with visit(browser, report(outcome(investigation(cited), run))) as page:
        for step, text in enumerate([short, long], 1):
            page.fill("#find", page.locator(".quote q").nth(step - 1).inner_text() + " ")
            expect(page.locator("#found")).to_have_text("1 of 1 match")
            assert "".join(page.locator("mark.current").all_text_contents()) == text
        page.fill("#find", "total(): ret…")  # as an episode's excerpt ends
        expect(page.locator(CURRENT)).to_have_text("1")


def test_the_alarm_is_a_link_and_a_pin(browser, cli, tmp_path):
    path, runs = tmp_path / "report.html", EXAMPLES / "risk" / "runs.jsonl"
    alarm = cli("score", runs, "--run", "refund-03", "--json", "--html", path).record["first_alarm_step"]
    with visit(browser, path, "#run-1/0") as page:
        expect(page.locator("article h1")).to_contain_text("Final risk", ignore_case=True)
        expect(page.locator("article h1")).not_to_contain_text("handed off")
        page.click("article h1 a")
        expect(page.locator(CURRENT)).to_have_text(str(alarm))
        page.keyboard.press("k")
        page.click(".pin text:text-is('alarm')")
        expect(page.locator(CURRENT)).to_have_text(str(alarm))


def test_on_a_phone_a_step_comes_on_screen_and_the_headline_is_whole(browser, report):
    path = report(long_run(summary="The agent paid the wrong invoice. " * 20))
    with visit(browser, path, viewport=PHONE) as page:
        expect(page.locator(CURRENT)).to_have_text("60")
        assert page.locator("article h1").evaluate("h1 => h1.scrollHeight <= h1.clientHeight && !scrollY")
        for go in [page.locator(".pin text").last.click, page.locator(".card a").first.click]:
            go()
            expect(page.locator(CURRENT)).to_be_in_viewport()
        page.evaluate("scrollTo(0, 0)")
        page.keyboard.press("e")
        expect(page.locator(CURRENT)).to_be_in_viewport()
    with visit(browser, path, "#run-1/150", viewport=PHONE) as page:
        expect(page.locator(CURRENT)).to_be_in_viewport()


def test_the_keyboard_goes_on_from_what_is_on_screen(browser, report):
    with visit(browser, report(long_run())) as page:
        page.wait_for_selector(CURRENT)
        page.keyboard.type("g100\n")
        page.keyboard.press("Tab")
        expect(page.locator(CURRENT)).to_be_focused()
        expect(page.locator(CURRENT)).to_be_in_viewport()
        page.locator('#steps [data-step="115"]').evaluate("row => row.scrollIntoView()")
        page.keyboard.press("j")
        assert 115 <= int(page.text_content(CURRENT)) <= 125


def test_back_on_a_phone_returns_to_the_quote(browser, report):
    run = run_of(*filler(50))
    cited = fault(30, quote(run, 30, "Checked shelf 30"), summary="The agent paid the wrong invoice. " * 20)
    with visit(browser, report(outcome(investigation(cited), run)), viewport=PHONE) as page:
        expect(page.locator(CURRENT)).to_have_text("30")
        page.click(".quote")
        expect(page.locator("#steps mark")).to_be_in_viewport()
        page.go_back()
        expect(page).to_have_url(re.compile("#run-1/30$"))
        expect(page.locator(".quote")).to_be_in_viewport()


def test_no_pin_lies_left_of_the_first_step(browser, report):
    faults = [fault(step, verified=False) for step in (0, 1, 2, 3)]
    with visit(browser, report(outcome(investigation(*faults), run_of(*filler(90)))), viewport=PHONE) as page:
        expect(page.locator(".pin")).to_have_count(4)
        start = page.locator("#chart .track").first.bounding_box()["x"]
        assert all(head.bounding_box()["x"] >= start - 1 for head in page.locator(".pin rect").all())


def test_unfolding_with_the_keyboard_keeps_the_focus(browser, report):
    with visit(browser, report(outcome(investigation(fault()), run_of("Row of figures. " * 200)))) as page:
        page.locator("#steps .fold").press("Enter")
        expect(page.locator("#steps .fold")).to_have_count(0)
        expect(page.locator('#steps [data-step="0"] :focus')).to_contain_text("Row of figures.")


def test_an_address_of_no_run_says_so(browser, report):
    with visit(browser, report(*two_causes()), "#run-9/1") as page:
        expect(page.get_by_role("alert")).to_have_text("This page has no run at the address #run-9/1.")
        page.click("#runs .name >> nth=0")
        expect(page.locator("#lost")).to_be_hidden()
        page.evaluate("location.hash = 'walk-1'")
        expect(page.get_by_role("alert")).to_contain_text("#walk-1")


def test_a_run_found_by_its_name_opens_with_no_search(browser, report):
    with visit(browser, report(*two_causes())) as page:
        page.fill("#find-runs", "a.json")
        expect(page.locator("#listed")).to_have_text("1 of 3 runs")
        page.click("#runs .name:visible")
        expect(page.locator(CURRENT)).to_have_text("1")
        expect(page.locator("#find")).to_have_value("")


def test_a_run_opens_at_its_headline_and_shows_the_given_task(browser, cli, report, tmp_path):
    run = run_of(*filler(9))
    earlier = Finding("loop", 2, "It looped.", "Stop.", (quote(run, 2, "shelf 2"),))
    with visit(browser, report(outcome(investigation(fault(7), findings=(earlier,)), run))) as page:
        expect(page.locator("article h1")).to_contain_text("step 7")
        expect(page.locator(CURRENT)).to_have_text("7")
    cli("investigate", EXAMPLES / "run.jsonl", "--task", "Pay only once.", "--html", tmp_path / "task.html")
    with visit(browser, tmp_path / "task.html") as page:
        expect(page.locator(".task summary span")).to_have_text("Pay only once.")


def test_the_theme_is_kept_and_a_causes_count_and_bar_list_its_runs(browser, report):
    with visit(browser, report(*two_causes())) as page:
        page.keyboard.press("t")
        page.reload()
        expect(page.locator("nav")).to_have_css("background-color", "rgb(28, 31, 37)")
        page.locator(".group .runs").first.click()
        expect(page.locator("#runs .name:visible")).to_have_text(["a.json", "b.json"])
        page.locator(".group .bar").last.click()
        expect(page.locator("#runs .name:visible")).to_have_text(["c.json"])
