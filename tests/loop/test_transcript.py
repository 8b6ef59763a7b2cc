import itertools

import pytest

import safari
from safari.loop.transcript import read_transcript
from support.investigations import AGREE, DOUBT, submit
from support.provider import Provider, status
from support.scripted import call


def record(run, script, path):
    with Provider(script) as provider:
        safari.investigate(run, model="openai/test", base_url=provider.url, transcript=path, cache=False)
    return provider.bodies


def test_a_conversation_reads_back_as_it_was_sent(invoice_run, tmp_path):
    path = tmp_path / "transcript.jsonl"
    bodies = record(invoice_run, [call("search", pattern="paid"), submit(), DOUBT, submit(), AGREE], path)
    conversations = read_transcript(path)
    assert [each.purpose for each in conversations] == ["investigate", "evaluate", "evaluate", "compare"]
    chat = conversations[0].to_chat()
    assert (chat["messages"][:-1], chat["tools"]) == (bodies[3]["messages"], bodies[3]["tools"])
    assert chat["messages"][-1]["tool_calls"][0]["function"]["name"] == "submit"
    for each in conversations:
        assert (each.model, each.ending["status"]) == ("openai/test", "attributed")
        assert each.ending["faults"][0]["step"] == 3


def test_the_interleaved_runs_of_a_batch_are_kept_apart(invoice_run, tmp_path):
    paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for path, script in zip(
        paths, ([call("outline"), submit(), AGREE], [call("outline"), *["Prose."] * 3]), strict=True
    ):
        invoice_run.id = path.stem
        record(invoice_run, script, path)
    pairs = zip(*(path.read_bytes().splitlines() for path in paths), strict=True)
    (mixed := tmp_path / "mixed.jsonl").write_bytes(b"\n".join(itertools.chain(*pairs)))
    apart = [each for path in paths for each in read_transcript(path)]
    assert sorted(read_transcript(mixed), key=lambda each: each.run["id"]) == apart


def test_a_failed_investigation_keeps_its_calls_and_has_no_ending(invoice_run, tmp_path):
    with pytest.raises(safari.ProviderError):
        record(invoice_run, [call("outline"), status(401)], tmp_path / "transcript.jsonl")
    (conversation,) = read_transcript(tmp_path / "transcript.jsonl")
    assert (len(conversation.messages), conversation.ending) == (2, None)


@pytest.mark.parametrize("damage", [lambda text: text[:-30], lambda text: text.partition("\n")[2]])
def test_a_damaged_transcript_names_its_line(invoice_run, tmp_path, damage):
    record(invoice_run, [call("outline"), submit(), AGREE], path := tmp_path / "transcript.jsonl")
    path.write_text(damage(path.read_text()))
    with pytest.raises(safari.InputError, match=r"line \d"):
        read_transcript(path)
