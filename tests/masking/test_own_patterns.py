"""What `--mask REGEX` matches is in nothing that a command sends, prints or writes."""

import asyncio
import json

import pytest

from safari.masking import Mask
from support.investigations import AGREE, INVOICE, command, model_flags, submit, write_log
from support.provider import Provider

PRIVATE = "Quillfeather"
MASK = ("--mask", "Quill[a-z]+")
STARS = "*" * len(PRIVATE)


@pytest.fixture
def private_log(tmp_path):
    messages = [
        message | {"content": message["content"] and f"{message['content']} {PRIVATE}"} for message in INVOICE
    ]
    return write_log(tmp_path / "logs" / "run.jsonl", messages)


def test_a_pattern_with_groups_masks_only_those():
    assert Mask([r"badge (\d+)"])("badge 4471, desk 12") == "badge ****, desk 12"


@pytest.mark.parametrize("flags", [("--mask", "(open"), (*MASK, "--no-redact")])
def test_a_pattern_that_cannot_apply_is_refused(cli, private_log, flags):
    done = cli("show", private_log, *flags)
    assert done.code == 2 and "--mask" in done.err and not done.out


@pytest.mark.parametrize("mask", [(), MASK], ids=["shown without the flag", "hidden with it"])
def test_requests_reports_and_transcripts(cli, private_log, tmp_path, mask):
    def quoting(request):
        word = STARS if mask else PRIVATE
        evidence = [{"step": 2, "quote": f"1,400 {word}"}, {"step": 3, "quote": f"as the total. {word}"}]
        return submit(evidence=evidence) if request.tools else AGREE

    files = {flag: tmp_path / f"out.{flag}" for flag in ("html", "junit", "markdown", "transcript")}
    flags = [part for flag, file in files.items() for part in (f"--{flag}", file)]
    with Provider(quoting) as provider:
        done = cli("investigate", private_log, *mask, *model_flags(provider), *flags, "--json")
    outputs = {"requests": json.dumps(provider.bodies), "json": done.out}
    outputs |= {flag: file.read_text() for flag, file in files.items()}
    assert {name for name, text in outputs.items() if PRIVATE in text} == (set() if mask else set(outputs))


@pytest.mark.parametrize("arguments", [("show",), ("search", "Total")], ids=["show", "search"])
def test_the_commands_that_print_steps(cli, private_log, arguments):
    name, *rest = arguments
    printed = cli(name, private_log, *rest, *MASK, "--json").out
    assert STARS in printed and PRIVATE not in printed


def test_mcp(private_log):
    mcp = pytest.importorskip("mcp", reason="needs the mcp extra")
    program, *arguments = command("mcp", private_log.parent, *MASK)
    calls = [
        ("open_run", {"path": "run.jsonl"}),
        ("read_segment", {"start": 2}),
        ("search", {"pattern": "Total due"}),
    ]

    async def session():
        async with mcp.Client(mcp.StdioServerParameters(command=program, args=arguments)) as client:
            return [(await client.call_tool(*call)).content[0].text for call in calls]

    for text in asyncio.run(session()):
        assert STARS in text and PRIVATE not in text
