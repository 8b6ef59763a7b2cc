"""Time the opening of a page of many runs in Chromium. It needs chromium and playwright."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from safari.cli.app import run

EXAMPLE = Path(__file__).parents[1] / "examples" / "run.jsonl"
TARGET = 3.0  # seconds until the overview answers a click
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_runs(path: Path, count: int) -> None:
    """Runs of 30 to 90 steps, cut from the example. Those that reach its fault have failed."""
    messages = [json.loads(line) for line in EXAMPLE.read_text().splitlines()]
    lengths = (30 + number % 61 for number in range(count))
    runs = ({"id": n, "passed": size < 50, "messages": messages[:size]} for n, size in enumerate(lengths))
    path.write_text("".join(json.dumps(each) + "\n" for each in runs))


def time_page(browser: Browser, path: Path) -> tuple[float, float, float]:
    """Seconds until a tile has narrowed the list, the page's CPU time by then, and the time to open a run."""
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.evaluate("document.querySelector('.tile').click()")
        page.wait_for_function("document.getElementById('listed').textContent")
        page.evaluate(TWO_FRAMES)
        opening = time.perf_counter() - started
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        started = time.perf_counter()
        page.evaluate("document.querySelector('#runs li:not([hidden]) a').click()")
        page.wait_for_function("document.querySelector('#steps .step')")
        page.evaluate(TWO_FRAMES)
        return opening, metrics["TaskDuration"], time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["investigate", "causes"], metavar="COMMAND")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--logs", nargs="+", metavar="PATH", help="real runs, in place of invented ones")
    parser.add_argument("--repeats", type=int, default=5, help="the median of so many counts")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "runs.jsonl")
        if not options.logs:
            write_runs(log, options.runs)
        for command in options.commands:
            path = Path(scratch, f"{command}.html")
            if code := run(
                [command, *(options.logs or [str(log)]), "--model=", "--quiet", "--html", str(path)]
            ):
                sys.exit(code)
            with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
                laps = [time_page(browser, path) for _ in range(options.repeats)]
            page, busy, one_run = map(statistics.median, zip(*laps, strict=True))
            runs, megabytes = path.read_bytes().count(b"<article "), path.stat().st_size / 1e6
            print(
                f"{command}: {runs:,} runs in {megabytes:.1f} MB open in {page:.2f} s "
                f"(target under {TARGET:g} s), with {busy:.2f} s of the page's CPU time; "
                f"one run opens in {one_run:.2f} s more"
            )


if __name__ == "__main__":
    main()
