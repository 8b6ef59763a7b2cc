import json
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from safari.errors import UsageError
from safari.llm.cache import ReplyCache, default_folder
from safari.llm.client import connect
from safari.llm.messages import Reply, Request, ToolSpec, UserTurn
from safari.llm.usage import Usage
from support.provider import Provider
from support.scripted import refusal, scripted_client

QUESTION = Request("Be brief.", (UserTurn("Why?"),), max_output_tokens=100)


def answer(folder, reply, request=QUESTION, keep=lambda reply: True, **settings):
    return scripted_client([reply], cache_dir=folder, **settings).complete(request, Usage(), keep).text


def entry(folder):
    (only,) = folder.rglob("*.json")
    return only


def test_the_key_covers_the_model_the_server_and_the_whole_request(tmp_path):
    assert [answer(tmp_path, text) for text in ("first", "second")] == ["first", "first"]
    changes = [
        {"model": "openai/other"},
        {"base_url": "http://127.0.0.1:1/v1"},
        {"cache": False},
        {"request": replace(QUESTION, sample=1)},
        {"request": replace(QUESTION, system="Be long.")},
        {"request": replace(QUESTION, max_output_tokens=99)},
        {"request": replace(QUESTION, messages=(UserTurn("How?"),))},
        {"request": replace(QUESTION, tools=(ToolSpec("search", "", {}),))},
    ]
    assert {answer(tmp_path, "new", **change) for change in changes} == {"new"}


def test_a_new_field_on_a_request_or_reply_orphans_nothing(tmp_path):
    def with_new_field(record):
        copy = replace(record)
        vars(copy)["added_later"] = 1
        return copy

    cache, reply = ReplyCache(tmp_path, "model", None), Reply("Because.")
    request = replace(QUESTION, messages=(UserTurn("Why?"), reply, UserTurn("Sure?")))
    grown = with_new_field(replace(request, messages=tuple(map(with_new_field, request.messages))))
    cache.write(cache.entry(request), reply)
    before = entry(tmp_path).read_bytes()
    assert cache.read(cache.entry(grown)) == reply
    cache.write(cache.entry(grown), with_new_field(reply))
    assert entry(tmp_path).read_bytes() == before


def test_a_rerun_needs_neither_key_nor_server(monkeypatch):
    with Provider(["Because."]) as provider:
        settings = provider.settings("responses", monkeypatch)
        first = connect(settings).complete(QUESTION, Usage())
    monkeypatch.delenv("OPENAI_API_KEY")
    assert connect(settings).complete(QUESTION, Usage()) == first


@pytest.mark.parametrize("reply", [refusal(), Reply(), "malformed"])
def test_refusals_and_malformed_replies_are_not_kept(tmp_path, reply):
    answer(tmp_path, reply, keep=lambda got: got.text != "malformed")
    assert answer(tmp_path, "better") == "better"


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:40], lambda text: "", lambda text: "[]", lambda text: text.replace("yes", "no")],
)
def test_a_damaged_entry_is_recomputed(tmp_path, damage):
    answer(tmp_path, "yes")
    entry(tmp_path).write_text(damage(entry(tmp_path).read_text()))
    assert [answer(tmp_path, text) for text in ("anew", "never")] == ["anew", "anew"]


def test_a_newer_format_is_a_clear_error(tmp_path):
    answer(tmp_path, "yes")
    entry(tmp_path).write_text(json.dumps({"safari": "cache", "format_version": 2}))
    with pytest.raises(UsageError, match="newer safari"):
        answer(tmp_path, "no")


def test_the_cache_is_private(tmp_path):
    answer(tmp_path / "new", "yes")
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o700, 0o600}


def test_an_unwritable_cache_warns_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    client = scripted_client(["a", "b"], cache_dir=tmp_path / "file")
    assert [client.complete(QUESTION, Usage()).text for _ in range(2)] == ["a", "b"]
    assert caplog.text.count("not being cached") == 1


def test_threads_with_one_request_pay_once(tmp_path):
    client, usage = scripted_client(lambda request: time.sleep(0.02) or "a", cache_dir=tmp_path), Usage()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: client.complete(QUESTION, usage), range(8)))
    assert (usage.calls, usage.cached_calls) == (1, 7)


def test_writers_that_share_no_lock_never_show_half_an_entry(tmp_path):
    def write_and_read(letter):
        cache = ReplyCache(tmp_path, "model", None)
        cache.write(cache.entry(QUESTION), Reply(letter * 100_000))
        return set(cache.read(cache.entry(QUESTION)).text)

    with ThreadPoolExecutor(4) as pool:
        assert all(len(letters) == 1 for letters in pool.map(write_and_read, "abcd" * 4))


def test_the_folder_comes_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SAFARI_CACHE_DIR", str(tmp_path / "chosen"))
    assert default_folder() == tmp_path / "chosen"
    monkeypatch.delenv("SAFARI_CACHE_DIR")
    assert default_folder() == tmp_path / "safari"
