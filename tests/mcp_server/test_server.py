import asyncio
import sys

import pytest

from support.investigations import FAULT, INVOICE, command, write_log


def converse(folder, calls):
    """Each call's (is_error, text), through the official client and the real command."""
    mcp = pytest.importorskip("mcp", reason="needs the mcp extra")
    program, *arguments = command("mcp", folder)

    async def session():
        async with mcp.Client(mcp.StdioServerParameters(command=program, args=arguments)) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
            return names, [(result.is_error, result.content[0].text) for result in results]

    return asyncio.run(session())


def test_an_outside_agent_can_investigate(log):
    script = [
        ("search", {"pattern": "x"}, True, "open_run first"),
        ("open_run", {"path": "."}, False, "run.jsonl"),
        ("open_run", {"path": "run.jsonl"}, False, "Pay invoice 77"),
        ("suspects", {}, False, "step 3"),
        ("trace_origin", {"text": "4100"}, False, "first at step 3"),
        ("read_segment", {"start": 2}, False, "Total due"),
        ("check_quote", {"step": 2, "quote": "Total due: 1,400"}, False, "characters 11 to 27"),
        ("check_quote", {"step": 2, "quote": "Total due: 1,500"}, True, "1,400"),
        ("submit", {"faults": [FAULT]}, False, "Every quote"),
        ("submit", {"faults": [FAULT | {"evidence": [{"step": 0, "quote": "zebra"}]}]}, True, "Not accepted"),
    ]
    names, results = converse(log.parent, [call[:2] for call in script])
    assert {"outline", "diff", "remember", "search"} <= set(names)
    for (name, _, should_fail, expected), (is_error, text) in zip(script, results, strict=True):
        assert is_error == should_fail and expected in text, name


def test_it_reads_only_below_its_folders(log, tmp_path):
    outside = write_log(tmp_path / "logs-private" / "private.jsonl", INVOICE)
    (log.parent / "link.jsonl").symlink_to(outside)
    (log.parent / "door").symlink_to(outside.parent)
    paths = [
        str(outside),
        "../logs-private/private.jsonl",
        "link.jsonl",
        "door/private.jsonl",
        "door",
        "-",
        "\0",
    ]
    _, results = converse(log.parent, [("open_run", {"path": path}) for path in [*paths, "."]])
    assert all(is_error and "No such file" in text for is_error, text in results[:-1])
    assert "private" not in results[-1][1] and "link" not in results[-1][1]


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = cli("mcp")
    assert result.code == 2 and "pip install '.[mcp]'" in result.err


def test_a_path_may_start_at_the_working_folder(log, monkeypatch):
    monkeypatch.chdir(log.parent.parent)
    write_log(log.parent.parent / "outside.jsonl")
    paths = [f"{log.parent.name}/{log.name}", "outside.jsonl"]
    _, results = converse(log.parent.name, [("open_run", {"path": path}) for path in paths])
    assert [is_error for is_error, _ in results] == [False, True]


def test_an_unknown_tool_is_a_protocol_error(log):
    with pytest.raises(ExceptionGroup) as raised:
        converse(log.parent, [("run_shell", {})])
    assert raised.group_contains(pytest.importorskip("mcp").MCPError, match="Unknown tool: run_shell")
