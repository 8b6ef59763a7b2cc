"""Behaviours are found in the run as it was logged, and no secret leaves with them."""

import json
import pickle
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

import safari
from safari.masking import NO_MASK, Mask
from safari.triage.behaviours import behaviours_of
from support.investigations import model_flags
from support.nightly import analyst, calling, refund_run, two_bugs, write_runs
from support.provider import Provider

KEY = "sk-ant-api03-" + "a1B2" * 12
PASSWORD, PRIVATE = "PurpleWalrusTango", "Quillfeather"  # only --mask knows that the second is secret
MASK = ("--mask", PRIVATE)


def holds_secret(text):
    return any(secret[:10].lower() in text.lower() for secret in (KEY, PASSWORD, PRIVATE))


def leaky(number, passed):
    """A failed run with a secret in each place from which a behaviour takes its name."""
    calls = [
        ("get_a", {"password": PASSWORD}, {"owner": PRIVATE, PRIVATE: "gold", "key": KEY}),
        (
            f"send_{PRIVATE}",
            {"name": PRIVATE, "desk": PRIVATE, PRIVATE: "zz-9911"},
            {"error": f"{'x' * 280} {PRIVATE}"},
        ),
        ("get_b", {}, {"error": f"{PASSWORD} is wrong"}),
        ("bash", {"command": f"{PRIVATE} --{PRIVATE}"}, "ok"),
    ]
    run = calling(["get_a"] if passed else calls, passed, f"{PRIVATE}-{number}")
    return run | {"id": f"{PRIVATE}-{number}"}


def night(tmp_path, name="night", failed=10):
    return write_runs(tmp_path / f"{name}.jsonl", [leaky(n, passed=n >= failed) for n in range(24)])


def test_causes_and_investigate_report_the_same_findings(tmp_path):
    def charges(*tokens):
        calls = [("charge_card", {"token": token, "amount": 5}, {"ok": True}) for token in tokens]
        return write_runs(tmp_path / "run.jsonl", [calling(calls, False)])

    for tokens in (("tok_9f8Ab7c6D5e4F3a2", "tok_1a2Bc3d4E5f6A7b8"), ("tok_9f8Ab7c6D5e4F3a2",) * 2):
        path = charges(*tokens)
        found = {finding.summary for finding in safari.investigate(path, mask="tok_.{16}").findings}
        counted = safari.causes(path, mask="tok_.{16}").causes
        assert {cause.examples[0].summary for cause in counted if cause.basis == "finding"} == found


def test_masking_ids_changes_no_count(tmp_path):
    path = write_runs(tmp_path / "night.jsonl", two_bugs())
    plain, masked = (safari.causes(path, mask=mask).causes for mask in ((), r"(?:visa|mc)-\d+"))
    assert len(plain) == 2 and [(c.name, c.failed) for c in plain] == [(c.name, c.failed) for c in masked]


def test_no_behaviour_is_named_after_a_secret(tmp_path):
    run = safari.load(night(tmp_path))[0]
    kinds = {key[0] for key in behaviours_of(run, NO_MASK) if holds_secret(str(key))}
    assert kinds >= {"argument", "state", "call", "unsourced", "error", "command", "flag"}
    assert not holds_secret(str(list(behaviours_of(run, Mask([PRIVATE])))))


@pytest.mark.parametrize("command", ["causes", "compare"])
def test_no_secret_reaches_a_result_a_page_or_the_list(cli, tmp_path, command):
    paths = [night(tmp_path)] if command == "causes" else [night(tmp_path, "old", failed=0), night(tmp_path)]
    flags = ["html", "markdown", "junit", *(["save"] if command == "causes" else [])]
    files = [part for flag in flags for part in (f"--{flag}", tmp_path / f"out.{flag}")]
    shown, as_json = cli(command, *paths, *MASK, *files), cli(command, *paths, *MASK, "--json")
    assert as_json.record["causes"] and PRIVATE in cli(command, *paths, "--json").out
    for text in (shown.out, shown.err, as_json.out, *(file.read_text() for file in files[1::2])):
        assert not holds_secret(text)


def told_secrets():
    runs = [refund_run(3 * n, slips=True) for n in range(2)] + two_bugs(0, 2)
    for run in runs[:-1]:
        run["messages"][1]["content"] += f" I am {PRIVATE}, and my key is {KEY}"
    return runs


def test_no_secret_reaches_a_model(cli, tmp_path):
    path = write_runs(tmp_path / "night.jsonl", told_secrets())
    with Provider(analyst) as provider:
        done = cli("causes", path, *MASK, *model_flags(provider), "--json")
    sent = json.dumps(provider.bodies)
    assert done.record["model"]["investigated"] and done.record["model"]["judged"]
    assert "I am ****" in sent and not holds_secret(sent + done.out)


@pytest.mark.skipif(not find_spec("distributed"), reason="needs the dask extra")
def test_no_secret_reaches_a_cluster(cli, tmp_path, monkeypatch):
    sent = []

    class Dask:
        """Does the work here, and keeps what a worker would have been sent."""

        def __init__(self, *_, **__):
            self.nthreads, self.close = lambda: {"worker": 1}, lambda: None

        def submit(self, work, **_):
            sent.append(pickle.dumps(work.items).decode(errors="replace"))
            return SimpleNamespace(result=lambda: work.job(work.items))

    monkeypatch.setattr("distributed.Client", Dask)
    path = write_runs(tmp_path / "night.jsonl", told_secrets())
    with Provider(analyst) as provider:
        done = cli("causes", path, *MASK, *model_flags(provider), "--scheduler", "unused", "--json")
    assert done.record["runs"] == {"failed": 2, "passed": 2, "unlabelled": 0}
    assert len(sent) >= 2 and not any(map(holds_secret, sent))
