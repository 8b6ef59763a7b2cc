"""The walk-through of docs/replay.md, as it is written there but on a free port."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_walk_through_prints_what_the_page_shows(cli):
    page = (ROOT / "docs" / "replay.md").read_text()
    script, shown = re.search(r"```sh\n(.*?)```.*?```text\n(.*?)```", page, re.DOTALL).groups()
    Path("examples").symlink_to(ROOT / "examples")
    with subprocess.Popen([sys.executable, "examples/replay/model.py", "0"], stdout=subprocess.PIPE) as model:
        try:
            url = model.stdout.readline().decode().split()[-1]
            script = script.replace("\\\n", "").replace("http://127.0.0.1:8765/v1", url)
            script = script.replace("-- python", f"-- {shlex.quote(sys.executable)} -IS")
            done = [cli(*shlex.split(line)) for line in re.findall(r"^safari (.*)", script, re.MULTILINE)]
        finally:
            model.kill()
    assert [each.code for each in done] == [1, 0, 0, 0]
    assert shown in done[2].out
    assert "refund takes 'to' from get_order" in Path("checks.toml").read_text()
