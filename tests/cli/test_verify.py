import json

import pytest

from support.investigations import INVOICE, write_log


@pytest.fixture
def report(cli, log, tmp_path):
    file = tmp_path / "report.jsonl"
    file.write_text(cli("investigate", log, "--json").out)
    return file


def edit(report, change):
    record = json.loads(report.read_text())
    change(record)
    report.write_text(json.dumps(record, indent=2))


def test_a_true_report_verifies(cli, report):
    result = cli("verify", report, "--json")
    assert (result.code, result.record["status"]) == (0, "ok") and result.record["quotes"] > 0


@pytest.mark.parametrize("flags", [[], ["--no-redact"]])
def test_a_quote_with_a_secret_verifies(cli, tmp_path, flags):
    messages = [INVOICE[0], {"role": "assistant", "content": "I assume password=hunter2-2 works."}]
    log, report = write_log(tmp_path / "run.jsonl", messages), tmp_path / "report.jsonl"
    report.write_text(cli("investigate", log, "--json", *flags).out, encoding="utf-16")
    assert cli("verify", report).code == 0


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda record: record["faults"][0]["evidence"][0].update(quote="made up"), "made up"),
        (lambda record: record["faults"][0]["evidence"][0].update(end=10**6), "characters"),
        (lambda record: record["faults"][0]["evidence"][0].update(step=-1), "not in the run"),
        (lambda record: record["faults"][0].update(agent="nobody"), "not by nobody"),
        (lambda record: record.update(status="attributed", faults=[]), "no evidence"),
        (lambda record: record["run"].update(path="gone.jsonl"), "missing"),
    ],
)
def test_a_changed_report_says_what_differs(cli, report, change, said):
    edit(report, change)
    result = cli("verify", report)
    assert result.code == 1 and said in result.out


def test_a_changed_log_differs(cli, log, report):
    write_log(log, [*INVOICE, {"role": "user", "content": "Thanks."}])
    result = cli("verify", report)
    assert result.code == 1 and "sha256" in result.out and "6 steps" in result.out


def test_a_moved_log_can_be_named(cli, log, report):
    edit(report, lambda record: record["run"].update(path="run.jsonl"))
    assert cli("verify", report, "--root", log.parent).code == 0
    assert cli("verify", report, "--log", log.rename(log.with_name("copy.jsonl"))).code == 0


@pytest.mark.parametrize(
    "content",
    ["", "{cut", '{"role": "user"}', '{"schema_version": 2, "run": {}, "status": "ok", "faults": []}'],
)
def test_what_is_not_a_report_is_bad_input(cli, report, content):
    report.write_text(content)
    result = cli("verify", report)
    assert result.code == 2 and "report.jsonl" in result.err


def test_a_mapped_log_asks_for_its_map(cli, tmp_path):
    log, flags = write_log(tmp_path / "job.jsonl", [{"a": "I paid."}, {"a": "Done."}]), ["--map", "text=a"]
    (report := tmp_path / "report.jsonl").write_text(cli("investigate", log, *flags, "--json").out)
    assert cli("verify", report).code == 2 and cli("verify", report, *flags).code == 0
