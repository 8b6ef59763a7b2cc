"""Remake docs/report.png. Run it from the repository's root; it needs chromium, playwright and pillow."""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from safari.cli.app import run


def screenshot(report: Path, browser_path: str) -> bytes:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=browser_path) as browser:
        page = browser.new_page(
            viewport={"width": 1180, "height": 780}, device_scale_factor=1.5, offline=True
        )
        page.goto(report.as_uri())
        page.wait_for_selector("mark")
        return page.screenshot()


def main() -> None:
    browser_path = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        if code := run(["investigate", "examples/run.jsonl", "--model=", "--quiet", "--html", str(report)]):
            sys.exit(code)
        picture = Image.open(io.BytesIO(screenshot(report, browser_path))).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save("docs/report.png", optimize=True)


if __name__ == "__main__":
    main()
