"""The transcript that version 0.1.0 wrote reads back as whole conversations."""

import json
from dataclasses import asdict
from pathlib import Path

from safari.loop.transcript import read_transcript

RELEASED = Path(__file__).parent / "v1" / "transcript.jsonl"


def test_a_released_transcript_opens_whole():
    lines = [json.loads(line) for line in RELEASED.read_bytes().splitlines()]
    conversations = read_transcript(RELEASED)
    assert [(each.purpose, each.system, each.run) for each in conversations] == [
        (line["purpose"], line["system"], line["run"]) for line in lines if line["new_conversation"]
    ]
    messages = json.loads(json.dumps([m for each in conversations for m in each.messages], default=asdict))
    assert messages == [
        m for line in lines for m in (line["sent"] | {"shared": 0}, line["reply"] | {"native": None})
    ]
    assert {(each.model, each.tools, each.ending) for each in conversations} == {(None, (), None)}
