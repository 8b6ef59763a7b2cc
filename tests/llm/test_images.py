"""A picture in a request, through each provider's protocol."""

import struct
import zlib

import pytest

from safari.errors import ProviderError
from safari.llm.client import connect
from safari.llm.messages import BudgetSpent, ImageTurn, NoImages, Request, UserTurn
from safari.llm.settings import ModelSettings
from safari.llm.usage import Usage
from support.provider import PROTOCOLS, Provider, status
from support.scripted import scripted_client


def showing(width=4, height=4):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    png = b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")
    return Request("Look.", (ImageTurn.showing(png, "What is this?"),), max_output_tokens=50)


TEXT_ONLY = Request("Look.", (UserTurn("What is this?"),), max_output_tokens=50)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_picture_arrives_whole(serve, protocol):
    provider, client = serve(protocol, ["A square."])
    assert client.complete(showing(), Usage()).text == "A square."
    assert provider.requests[0].messages == showing().messages


def test_it_reaches_ollamas_own_api():
    pytest.importorskip("PIL", reason="litellm needs Pillow to send Ollama a picture")
    with Provider(["A square."]) as provider:
        connect(ModelSettings("ollama_chat/test", provider.root)).complete(showing(), Usage())
    assert provider.requests[0].messages == showing().messages


@pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic"])
def test_the_test_server_turns_down_what_is_no_png(serve, protocol):
    _, client = serve(protocol, ["A square."])
    with pytest.raises(ProviderError, match="media type"):
        client.complete(Request("", (ImageTurn.showing(b"GIF89a" + bytes(40), "What?"),)), Usage())


def test_the_picture_is_in_the_cache_key(tmp_path):
    client = scripted_client(["one", "two", "three"], cache_dir=tmp_path)
    asked = [showing(), showing(5), TEXT_ONLY, showing()]
    assert [client.complete(request, Usage()).text for request in asked] == ["one", "two", "three", "one"]


def test_the_picture_counts_against_the_budget():
    client = scripted_client(["one"], max_tokens=1000)
    assert client.size(showing(1000, 1000)) - client.size(TEXT_ONLY) == 5000
    with pytest.raises(BudgetSpent):
        client.complete(showing(), Usage())
    assert client.complete(TEXT_ONLY, Usage()).text == "one"


@pytest.mark.parametrize(
    ("protocol", "code", "message"),
    [
        ("chat", 500, "image input is not supported - hint: you may need to provide the mmproj"),
        ("litellm", 400, "test is not a multimodal model"),
        ("chat", 404, "No endpoints found that support image input"),
        ("responses", 400, "Invalid content type. image_url is only supported by certain models."),
        ("anthropic", 400, "This model does not support image input."),
    ],
)
def test_a_server_that_takes_no_images_is_asked_once(serve, protocol, code, message):
    provider, client = serve(protocol, lambda _: status(code, message))
    with pytest.raises(NoImages, match="/test takes no images"):
        client.complete(showing(), Usage())
    assert len(provider.requests) == 1


def test_a_model_listed_as_text_only_is_not_asked(monkeypatch):
    monkeypatch.setattr("safari.llm.catalog._entry", lambda _: {"supports_vision": False})
    with pytest.raises(NoImages, match="according to litellm"):
        scripted_client([], model="openai/listed-as-text-only").complete(showing(), Usage())
