"""The HTML report in a real browser. `visit` fails a test whose page logs an error or asks for anything."""

import json

import pytest

from support.browser import visit
from support.investigations import EXAMPLES, filler, in_the_loop, run_of, submit, write_log
from support.provider import Provider
from support.reports import fault, hostile_outcomes, investigation, outcome, quote, unreadable
from support.scripted import call

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect
expect.set_options(timeout=20_000)

CURRENT = ".step[aria-current] .number"


def test_the_example_opens_at_its_finding(browser, cli, tmp_path):
    path = tmp_path / "report.html"
    first = cli("investigate", EXAMPLES / "run.jsonl", "--json", "--html", path).record["findings"][0]
    with visit(browser, path) as page:
        expect(page.locator(CURRENT)).to_have_text(str(first["step"]))
        expect(page.locator("#chart .curve")).to_be_visible()
        assert "until step 48, jumps" in page.get_attribute("#chart", "aria-label")
        expect(page.locator(".pin.bad").first).to_have_attribute("data-step", str(first["step"]))
        for cited in first["evidence"]:
            page.click(f'.quote[href$="/{cited["step"]}/{cited["start"]}"]')
            mark = page.locator(f'#steps [data-step="{cited["step"]}"] mark')
            expect(mark).to_have_text(cited["quote"])
            expect(mark).to_be_in_viewport()
        page.click("[data-view=key]")
        expect(page.locator(".step:not(:has(mark, .badge))")).to_have_count(0)
        expect(page.locator(".step.doubt")).to_have_count(0)
        page.locator(".gap").last.click()
        expect(page.locator("[data-view=all]")).to_have_attribute("aria-pressed", "true")


def test_a_guess_is_only_a_place(browser, report):
    guessed = investigation(fault(1, basis="guess"), status="suspects")
    with visit(browser, report(outcome(guessed, run_of("Start.", "Plums.")))) as page:
        expect(page.locator(".step .badge")).to_have_text(["a guess"])
        expect(page.locator(".pin.doubt text")).to_have_text(["?"])
        expect(page.locator("[data-view=key]")).to_have_text("Pinned")
        expect(page.locator(".bad, mark")).to_have_count(0)


def test_marks_survive_emoji_line_ends_overlap_and_folding(browser, report):
    run = run_of("🙂\r\n\x1b\ud800" * 20 + "𝒳" * 9001 + " the total 💶 is 4,100 today " + "🙂" * 40_000)
    quotes = [quote(run, 0, "total 💶 is"), quote(run, 0, "is 4,100")]
    with visit(browser, report(outcome(investigation(fault(0, *quotes)), run))) as page:
        page.wait_for_selector("mark")
        for cited in quotes:
            assert "".join(page.locator(f'[data-quotes~="{cited.start}"]').all_text_contents()) == cited.quote
        page.fill("#find", "100 TODAY")
        expect(page.locator("mark.hit")).to_have_text(["100", " today"])
        while page.locator("#steps .fold").count():
            page.locator("#steps .fold").first.dispatch_event("click")
        assert page.text_content(".step pre") == "🙂\n␛\ufffd" * 20 + run.steps[0].text[100:]


def test_a_long_run_by_search_keys_timeline_and_scrolling(browser, report):
    texts = filler(3000)
    texts[40] = texts[2900] = "Found the Needle (a.b)."
    with visit(browser, report(outcome(investigation(fault(1500)), run_of(*texts)))) as page:
        expect(page.locator(CURRENT)).to_have_text("1500")
        page.keyboard.type("/needle (a.")
        expect(page.locator("#found")).to_have_text("2 of 2 matches")
        expect(page.locator("mark.hit")).to_be_in_viewport()
        page.keyboard.press("Escape")
        for keys, step in [("n", 40), ("N", 2900), ("jjk", 2901), ("e", 1500), ("g99999\n", 2999)]:
            page.keyboard.type(keys)
            expect(page.locator(CURRENT)).to_have_text(str(step))
        page.keyboard.press("Home")
        expect(page.locator(CURRENT)).to_have_text("0")
        page.fill("#find", ".*")
        expect(page.locator("#found")).to_have_text("No match")

        track = page.locator("#chart .track").first.bounding_box()
        page.mouse.click(track["x"] + track["width"] / 3, track["y"] + 5)
        assert int(page.text_content(CURRENT)) == pytest.approx(1000, abs=5)
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] * 0.6, track["y"] + 5)
        page.mouse.up()
        assert all(995 <= int(tick) <= 1805 for tick in page.locator(".tick").all_text_contents())
        page.click(".pin text")
        expect(page.locator(CURRENT)).to_have_text("1500")

        for end, goal in [("box.scrollHeight", 1700), ("0", 1400)]:
            page.wait_for_function(
                f"""() => {{ const box = document.getElementById("steps"); box.scrollTop = {end};
                return box.querySelector('[data-step="{goal}"]'); }}"""
            )
            shown = list(map(int, page.locator(".step .number").all_text_contents()))
            assert shown == list(range(shown[0], shown[-1] + 1))
            assert len(shown) <= 150


def test_what_the_investigator_read(browser, cli, report, tmp_path):
    messages = [{"role": "assistant", "content": text} for text in filler(400)]
    cited = [{"step": 201, "quote": "Checked shelf 201"}]
    script = [call("search", pattern="shelf 201"), call("read_segment", start=200, end=202)]
    with Provider(in_the_loop([*script, submit(step=201, evidence=cited)])) as provider:
        model = ["--model", "openai/test", "--base-url", provider.url, "--context-window", 16000]
        log = write_log(tmp_path / "run.jsonl", messages)
        assert cli("investigate", log, *model, "--html", tmp_path / "r.html").code == 0
    with visit(browser, tmp_path / "r.html") as page:
        expect(page.locator(".step.bad .number")).to_have_text("201")
        expect(page.locator("[data-view=read]")).to_be_hidden()  # it was shown every step
        page.click("text=Searches (1)")
        expect(page.locator("details[open]")).to_contain_text("shelf 201")
    with visit(
        browser, report(outcome(investigation(fault(21), read=[(20, 22)]), run_of(*filler(40))))
    ) as page:
        page.click("[data-view=read]")
        expect(page.locator(".step .number")).to_have_text(["20", "21", "22"])
        expect(page.locator("#chart .lane-read")).to_be_visible()


def test_a_batch_by_cause_status_and_search(browser, report):
    path = report(
        outcome(investigation(fault(1)), run_of("Start.", "Plums."), "a.json"),
        unreadable(),
        outcome(investigation(fault(0)), run_of("Pears.", "Then a quince."), "b.json"),
        outcome(
            investigation(fault(agent="payer"), is_new=True), run_of("Figs."), "c.json", gate_tripped=True
        ),
    )
    with visit(browser, path) as page:
        listed, name = page.locator("#runs .name:visible"), page.locator(".run-name b:visible")
        expect(listed).to_have_text(["c.json", "a.json", "b.json", "broken.jsonl"])
        page.click(".tile:has-text('Gate tripped')")
        expect(listed).to_have_text(["c.json"])
        page.click(".group .name:has-text('worker')")
        expect(listed).to_have_text(["a.json", "b.json"])
        page.click("#list-all")
        page.fill("#find-runs", "QUINCE")
        expect(listed).to_have_text(["b.json"])
        listed.click()
        expect(page.locator("mark.hit")).to_have_text("quince")
        page.go_back()
        page.click("#list-all")
        page.keyboard.type("jj\n")
        expect(name).to_have_text("a.json")
        for following in ("b.json", "broken.jsonl"):
            page.keyboard.press("]")
            expect(name).to_have_text(following)
        expect(page.locator("h1:visible")).to_have_text("line 3 is not JSON")
        expect(page.locator("#log")).to_be_hidden()
        page.keyboard.press("u")
        expect(listed.last).to_be_focused()
    with visit(browser, path, "#run-3/1") as page:
        expect(page.locator(".step[aria-current] pre")).to_have_text("Then a quince.")


def test_verdicts_on_a_pair(browser, cli, tmp_path):
    rows = tmp_path / "rows.jsonl"
    rows.write_text(json.dumps({"input": "It costs 14.", "output": "🙂 It costs 41."}) + "\n")
    with Provider(lambda _: {"verdict": "no", "explanation": "Swapped.", "quote": "costs 41"}) as provider:
        model = ["--model", "openai/test", "--base-url", provider.url]
        assert cli("judge", rows, "-q", "Is it right?", *model, "--html", tmp_path / "r.html").code == 0
    with visit(browser, tmp_path / "r.html") as page:
        expect(page.locator(".card.bad h3 > *")).to_have_text(["no", "Is it right?"])
        expect(page.locator("mark")).to_have_text("costs 41")
        expect(page.locator("#timeline")).to_be_hidden()


def test_hostile_text_stays_text(browser, report):
    with visit(browser, report(*hostile_outcomes())) as page:
        page.fill("#find-runs", "<script>")
        expect(page.locator("#listed")).to_have_text("4 of 4 runs")
        for number in (1, 2, 3):
            page.evaluate(f"location.hash = 'run-{number}'")
            expect(page.locator(f"#run-{number} .step pre")).to_contain_text("<script>alert(2)</script> ]]>")
            page.hover("#chart")
        expect(page.locator("img, [onerror], a:not([href^='#']), body script:not([type])")).to_have_count(0)
        assert page.title() == "safari investigate"


def test_the_policy_refuses_other_scripts_and_files(browser, report):
    path = report(unreadable())
    (path.parent / "extra.css").write_text("h1 { display: none }")
    added = "<script>document.title = 'changed'</script><link rel=stylesheet href=extra.css></body>"
    path.write_text(path.read_text(encoding="utf-8").replace("</body>", added), encoding="utf-8")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.title() == "safari investigate"
        expect(page.locator("article h1")).to_be_visible()


def test_findings_need_no_script(browser, report):
    path = report(outcome(investigation(fault()), run_of("Start.")), unreadable())
    with visit(browser, path, java_script_enabled=False) as page:
        expect(page.locator(".card.bad")).to_be_visible()
        expect(page.locator(".no-script")).to_be_visible()


def test_dark_and_light_on_a_phone(browser, report):
    path = report(*hostile_outcomes())
    with visit(browser, path, "#run-1", color_scheme="dark", viewport={"width": 390, "height": 800}) as page:
        page.wait_for_selector(".step")
        expect(page.locator("nav")).to_have_css("background-color", "rgb(28, 31, 37)")
        page.keyboard.press("t")
        expect(page.locator("nav")).to_have_css("background-color", "rgb(255, 255, 255)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
