"""Any bytes give sound runs or an input error. `runs` checks the soundness."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from safari.errors import InputError
from safari.readers import registry
from support.logs import CHAT, lines, run, runs

_WORDS = """
    role content type user assistant tool name id messages tool_calls function arguments parts text kind
    request part_kind source action args observation extras history trajectory steps payload response_item
    message uuid parentUuid span_id attributes gen_ai.input.messages llm.input_messages.0.message.role
    run_type inputs outputs observations trace samples eval events input output choices simulations traj
    task_id question toolCalls
"""
words = st.sampled_from(_WORDS.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=6),
    max_leaves=20,
)
LOG = lines(*CHAT).encode()


@given(st.sampled_from([b"", b"{", b"[", b"\x1f\x8b", b"PK\x03\x04", b"\xff\xfe", b"User: "]), st.binary())
def test_any_bytes(start, rest):
    with suppress(InputError):
        assert runs(start + rest)


@settings(max_examples=300)
@given(st.integers(0, len(LOG)), st.integers(0, 40), st.binary(max_size=4))
def test_any_splice_of_a_sound_log(at, removed, inserted):
    with suppress(InputError):
        assert runs(LOG[:at] + inserted + LOG[at + removed :])


@settings(max_examples=150)
@given(st.lists(st.dictionaries(words, values, max_size=6), max_size=3))
def test_any_json_in_any_format(records):
    for format in (None, *registry.names()):
        with suppress(InputError):
            assert runs(lines(*records), format=format)


@given(st.lists(st.text(), min_size=1, max_size=5), st.booleans(), st.sampled_from(["utf-8", "utf-16"]))
def test_text_comes_back_as_it_was_written(texts, escaped, encoding):
    log = "".join(
        json.dumps({"role": "user", "content": text}, ensure_ascii=escaped) + "\n" for text in texts
    )
    assert [step.text for step in run(log.encode(encoding)).steps] == texts


def test_a_growing_log_keeps_its_earlier_steps():
    whole = [(step.role, step.agent, step.text) for step in run(LOG).steps]
    for count in range(1, len(CHAT)):
        assert [(step.role, step.agent, step.text) for step in run(lines(*CHAT[:count])).steps] == whole[
            :count
        ]
