"""The README and docs/ against the real command."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from safari.answers.faults import Category
from safari.cli.app import build
from support.nightly import refund_run, write_runs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES += [ROOT / "examples" / "README.md", ROOT / "benchmarks" / "README.md"]
EXAMPLE_PORT = "8765"  # of the scripted model, which may be taken on this machine
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [block.replace("\\\n", " ") for block in found]


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "100", "PYTHONUTF8": "1"} | variables
    arguments = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, encoding="utf-8")


@pytest.fixture
def in_background(tmp_path):
    """Starts a server that ends with the test, and gives the first line that it prints."""
    with ExitStack() as stack:

        def start(line):
            server = subprocess.Popen(shlex.split(line), cwd=tmp_path, stdout=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server.stdout.readline()

        yield start


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda page: page.name)
def test_console_blocks_run_and_print_what_they_show(page, tmp_path, in_background):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    suite = tmp_path / "examples" / "fix" / "suite.toml"
    suite.write_text(suite.read_text().replace(EXAMPLE_PORT, port))
    for block in blocks(page, "console"):
        for example in re.split(r"^\$ ", block.replace(EXAMPLE_PORT, port), flags=re.MULTILINE)[1:]:
            line, _, shown = example.partition("\n")
            if "jq " in line and not shutil.which("jq"):
                continue
            if line.endswith("&"):
                assert in_background(line.removesuffix("&")) == shown
                continue
            done = shell(line, tmp_path)
            is_gate = "--fail-" in line or line.startswith("safari check ")
            assert done.returncode in ((0, 1) if is_gate else (0,)), f"{line}\n{done.stderr}"
            for passage in re.split(r"^\s*…$", shown, flags=re.MULTILINE):
                assert " ".join(passage.split()) in " ".join(done.stdout.split()), f"{line}\n{done.stdout}"


@each_page
def test_commands_that_need_a_model_or_other_files_use_real_flags(page):
    root = build()
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    for line in filter(None, (re.match(r"(?:\w+=\S+ )*safari (\w[^|>]*)", line) for line in lines)):
        words, command = shlex.split(line[1].partition(" -- ")[0], comments=True), root
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {"--help"} | {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line[0]


def without_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The page's headings, as GitHub spells them in an address."""
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def assert_leads_somewhere(link, start):
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    assert target.exists(), link
    assert not anchor or anchor in anchors(target), link


@each_page
def test_links_and_their_anchors_lead_somewhere(page):
    prose = re.sub(r"``.*?``|`[^`]*`", "", without_blocks(page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        assert_leads_somewhere(link, page)


def test_pages_that_the_code_names_exist():
    sources = [path for folder in ("safari", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    text = "\n".join(path.read_text() for path in sources)
    links = set(re.findall(r"\b(?:docs|benchmarks)/[\w-]+\.md(?:#[\w-]+)?", text))
    assert links
    for link in links:
        assert_leads_somewhere(link, ROOT / "README.md")


def test_every_category_is_documented():
    page = (ROOT / "docs" / "investigate.md").read_text()
    assert all(f"| `{category}` |" in page for category in Category)


def test_the_github_actions_example_is_green_only_if_every_gate_passes(tmp_path):
    workflow = (ROOT / "examples" / "github-actions.yml").read_text()
    script = textwrap.dedent(re.search(r"run: \|\n((?: {10}.*\n)+)", workflow)[1])
    script = script.replace("--jobs 4", "")  # starting workers would take longer than these few runs
    check = 'name = "card"\ntool = "refund"\nargument = "to"\nmust_come_from = "get_order"\n'
    (tmp_path / "checks.toml").write_text(f"format_version = 1\n[[check]]\n{check}")
    good = [refund_run(task) for task in range(36)]
    write_runs(tmp_path / "reference-runs" / "all.jsonl", good)

    def night(runs):
        write_runs(tmp_path / "runs" / "all.jsonl", runs)
        done = shell(script, tmp_path, GITHUB_STEP_SUMMARY="job.md")
        return done.returncode, re.findall(r"^::error::safari (\w+: \w+)", done.stdout, re.MULTILINE)

    worse = [refund_run(task, slips=True) for task in range(36)]
    assert night(worse) == (1, ["compare: the", "check: the", "causes: the"])
    assert night(good[:3]) == (1, ["compare: inconclusive"])
    assert night(good) == (0, [])
    assert (tmp_path / "job.md").read_text().count("## safari") == 9
    assert re.search(r"actions/cache/save@\w+\n +if: always\(\)", workflow)


def test_shell_completion_offers_flags(tmp_path):
    words = {"_SAFARI_COMPLETE": "complete_bash", "COMP_WORDS": "safari investigate --ju", "COMP_CWORD": "2"}
    assert shell("safari", tmp_path, **words).stdout.split() == ["--junit"]
