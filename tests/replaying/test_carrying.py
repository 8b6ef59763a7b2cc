"""Which differences from the log are fresh values, and how they reach later replies. No process is run."""

import json
from datetime import date, datetime, timedelta

import pytest

from safari.masking import Mask
from safari.readers.formats.recording import message_in
from safari.readers.formats.recording_lines import ReplyLine, RequestLine
from safari.readers.messages.building import Message, call
from safari.replaying.carrying import Unsure
from safari.replaying.logged import LoggedCall, LoggedRun
from safari.replaying.matching import Part
from safari.replaying.playback import Playback
from safari.replaying.rebuilding import rebuilt
from safari.trajectory import Run, Step

THEN = datetime.now() - timedelta(days=3, hours=5)


def replayed(logged, sent, arguments=None, task="Go.", tool="open_ticket", reply=None, api="chat"):
    """The arguments of the reply that follows a tool's result, or None for drift."""

    def request(result):
        return Part("user", task), Part("assistant", f"{tool}({{}})", tool), Part("user", result)

    message = Message("assistant", calls=[call("next", arguments or {}, "call_1")])
    logged_call = LoggedCall(3, request(logged), message, asked_at=THEN.timestamp())
    run = Run([Step(n, "user", "user", part.text) for n, part in enumerate(request(logged))])
    playback = Playback(LoggedRun(run, [logged_call]), 9, Mask())
    if playback.take(request(sent), None) is None:
        return None
    asked = RequestLine(0, 0, api, {"stream": True})
    served = playback.with_live_values(reply or rebuilt(asked, message, 3), logged_call, request(sent))
    arguments = message_in(asked, served).calls[0].arguments
    return json.loads(arguments) if isinstance(arguments, str) else arguments


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (
            '{"ticket_id": "%s"}',
            "95ec4f7d-2e38-4261-bc08-d6a73365ce57",
            "00000000-2e38-4261-bc08-d6a73365ce00",
        ),
        ("Made %s.", "cus_7d2958MQc3h7N2", "cus_dMPeaxabPQRbPK"),
        ("Made %s.", "01JJSYFJ9JCNAPN8FC1FBRVXYD", "01JHDX24K1X1QMWH7BHJ4GXWXS"),
        ("Made %s.", "TCK-99", "TCK-100"),
        ("Chunk ID: %s\nOutput:", "af7168", "301944"),
        ('{"id": %s}', "4570", "5817"),
        ('{"ticket": %s}', "7", "12"),
        ("Created ticket %s", "1041", "1042"),
        ("Saved in /tmp/%s/a.py", "tmpabcdefgh", "tmpzyxwvuts"),
    ],
)
def test_a_fresh_value_is_carried_into_the_next_call(text, old, new):
    assert replayed(text % old, text % new, {"ticket": old}) == {"ticket": new}


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("Today is %s.", lambda moment: f"{moment:%A, %B %d, %Y}"),
        ('{"at": "%s"}', datetime.isoformat),
        ("%s", datetime.ctime),
        ('{"at": %s}', lambda moment: str(int(moment.timestamp() * 1000))),
    ],
)
def test_the_present_time_is_carried_into_the_next_call(text, written):
    old, new = written(THEN), written(datetime.now())
    assert replayed(text % old, text % new, {"ticket": old}) == {"ticket": new}


@pytest.mark.parametrize(
    ("logged", "sent"),
    [
        ("=== 3 passed in 0.12s ===", "==== 3 passed in 11.5s ===="),
        ('{"latency_ms": 618}', '{"latency_ms": 19}'),
        (f"-rw-r--r-- 1 u u 12 {THEN:%b %d} 11:40 a.txt", f"-rw-r--r-- 1 u u 12 {THEN:%b %d} 11:54 a.txt"),
        ("Process Group PGID: 2076", "Process Group PGID: 21730"),
    ],
)
def test_noise_is_passed_over(logged, sent):
    assert replayed(logged, sent) == {}


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("%s left", "12", "13"),
        ("total %s", "1400.00", "4100.00"),
        ('{"amount": %s}', "14000000", "41000000"),
        ('{"temperature": %s}', "20", "25"),
        ("weighs %s", "12kg", "13kg"),
        ('{"status": "%s"}', "in_transit", "in_stock"),
        ('{"id": "%s"}', "alice", "bob"),
        ("/tmp/shop/%s.py", "a", "b"),
        ("sell by %s", "2027-06-01", "1999-01-01"),
        ("due %s", str(date.today() + timedelta(days=9)), str(date.today() + timedelta(days=10))),
        ("departs %s", "2020-03-04T10:00", "2020-03-04T14:00"),
    ],
)
def test_a_changed_fact_is_drift(text, old, new):
    arguments = {"amount": old, "temperature": old}
    assert replayed(text % old, text % old, arguments, tool="look_up") == arguments
    assert replayed(text % old, text % new, arguments, tool="look_up") is None


def test_an_id_that_the_task_gave_is_not_fresh():
    assert replayed("order A-1043", "order A-1044", task="Refund order A-1043.") is None


def test_a_small_id_is_changed_only_where_it_is_that_id():
    arguments = {"ticket_id": 1, "quantity": 1, "customer_id": 1, "note": "1.5 days"}
    assert replayed('{"id": 1}', '{"id": 2}', arguments, task="For customer_id 1.") == arguments | {
        "ticket_id": 2
    }
    with pytest.raises(Unsure):
        replayed('{"id": 1}', '{"id": 2}', {"target": 1})


def test_ids_that_shift_do_not_run_into_each_other():
    assert replayed("T-1 and T-2", "T-2 and T-3", {"link": "T-1 T-2"}) == {"link": "T-2 T-3"}


def test_a_short_hash_follows_its_commit():
    assert replayed("a1" * 20, "b2" * 20, {"cmd": "git show a1a1a1a"}) == {"cmd": "git show b2b2b2b"}


@pytest.mark.parametrize("api", ["chat", "responses", "messages", "gemini"])
def test_each_api_carries_it(api):
    assert replayed("ab12cd34", "ef56ab78", {"cmd": "x\nab12cd34"}, api=api) == {"cmd": "x\nef56ab78"}


def test_a_value_that_a_stream_splits_is_carried():
    pieces = [{"name": "next", "arguments": '{"to": "ab1'}, {"arguments": "2cd"}, {"arguments": '34"}'}]
    deltas = [{"reasoning": "use ab12cd34"}, *({"tool_calls": [{"index": 0, "function": p}]} for p in pieces)]
    stream = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    reply = ReplyLine(0, 0, 200, stream=stream + "data: [DONE]\n\n")
    assert replayed("ab12cd34", "ef56ab78", reply=reply) == {"to": "ef56ab78"}
