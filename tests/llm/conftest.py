import asyncio

import pytest

from safari.llm.client import connect
from support.provider import Provider


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The waits between attempts, which are recorded and not sat through."""
    recorded = []
    monkeypatch.setattr("safari.llm.retries.sleep", recorded.append)
    return recorded


@pytest.fixture
def serve(monkeypatch):
    """`provider, client = serve(protocol, script)`."""
    started = []

    def start(protocol, script, server=None, **settings):
        provider = Provider(script, **server or {}).__enter__()
        started.append(provider)
        return provider, connect(provider.settings(protocol, monkeypatch, **settings))

    yield start
    for provider in started:
        provider.__exit__()


@pytest.fixture(autouse=True)
def event_loop_for_litellm():
    """litellm would open a loop and never close it, which fails a later test with a ResourceWarning."""
    with asyncio.Runner():
        yield
