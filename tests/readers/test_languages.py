"""Transcripts in other languages or with code fences, and files in legacy encodings."""

import pytest

from support.logs import run, said


def roles(text):
    return [step.role for step in run(text, "chat.txt", strict=True).steps]


@pytest.mark.parametrize(
    ("user", "assistant"),
    [
        ("用户：", "助手："),
        ("ユーザー:", "アシスタント:"),
        ("【用户】", "【助手】"),
        ("**사용자:** ", "**어시스턴트:** "),
        ("Пользователь: ", "Ассистент: "),
        ("Utilisateur : ", "Assistant : "),
        ("Usuario: ", "Asistente: "),
        ("Người dùng: ", "Trợ lý: "),
        ("उपयोगकर्ता: ", "सहायक: "),
        ("User:", "Assistant:"),
        ("Human: ", "GPT-4o: "),
    ],
)
def test_a_user_and_an_assistant_turn_by_turn(user, assistant):
    found = run(f"{user}1042?\n{assistant}OK\n" * 2, "chat.txt", strict=True)
    assert said(found) == [("user", "1042?"), ("assistant", "OK")] * 2


def test_an_unknown_language_is_doubted():
    assert "unknown roles" in run("Mtumiaji: a\nMsaidizi: b\n" * 2, "chat.txt").warnings[0]


def test_a_name_that_answers_the_user_is_a_speaker_but_one_in_an_answer_is_not():
    assert roles("User: a\nAria: b\nUser: c\nAria: d\nUser: e\nAssistant: f\n") == ["user", "assistant"] * 3
    assert roles("User: a\nAssistant: b\nClaude: 8\nClient: 9\nClaude: 7\n") == ["user", "assistant"]


@pytest.mark.parametrize(
    "block", ["\n```\nUser: x\nsystem: y\n```", "\n~~~\nUser: x\n~~~", "```yaml\nuser: x\n```"]
)
def test_no_turn_opens_inside_a_code_fence(block):
    assert roles(f"User: a\nAssistant: {block}\nUser: c\nAssistant: d\n") == ["user", "assistant"] * 2


def test_a_cut_fence_or_one_around_the_whole_transcript_hides_no_turn():
    assert len(roles("User: a\nAssistant: b\n```\ncut\nUser: c\nAssistant: d\n```\ncode\n```\n")) == 4
    assert len(roles("```\nUser: a\nAssistant: b\n```\n")) == 2


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "订单已经退款了吗"),
        ("big5", "訂單已經退款了嗎"),
        ("cp932", "注文は返金されましたか"),
        ("cp949", "주문이 환불되었나요"),
        ("cp1251", "Заказ уже возвращён"),
        ("cp1252", "Größe süß ação"),
        ("cp1252", "«\xa0Noël\xa0»"),
    ],
)
def test_a_legacy_encoding_gives_its_text(encoding, text):
    for name, log in (
        ("a.csv", f"input,output\n{text},ok\n"),
        ("a.json", f'{{"role":"user","content":"{text}"}}'),
    ):
        found = run(log.encode(encoding), name)
        assert found.steps[0].text == text and "UTF-8" in found.warnings[0]


def test_utf8_that_is_cut_inside_a_letter_is_not_taken_for_another_encoding():
    found = run("User: 订单已经退款了吗\nAssistant: 是的".encode()[:-1], "a.txt")
    assert found.steps[0].text == "订单已经退款了吗"


def test_a_stray_byte_in_utf8_is_replaced_and_its_line_is_named():
    found = run("User: 订单已经退款了吗\nAssistant: 是".encode() + b"\xe9 ok", "a.txt")
    assert said(found) == [("user", "订单已经退款了吗"), ("assistant", "是\ufffd ok")]
    assert found.warnings[0].startswith("a.txt, line 2: bytes that are not UTF-8")
