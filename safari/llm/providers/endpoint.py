"""Where a model's requests go, and which key may go with them."""

import os
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from urllib.parse import urlsplit

from safari.errors import UsageError
from safari.llm.catalog import facts_of
from safari.llm.messages import NoAccess, Request
from safari.llm.settings import ModelSettings, wait_for_reply

KEY_VARIABLE = "SAFARI_API_KEY"
_HOMES = {"openai": "https://api.openai.com", "anthropic": "https://api.anthropic.com"}


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(url).scheme, urlsplit(url).netloc.lower()


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    base_url: str | None
    timeout: float = field(compare=False)  # calls that differ only in this share their connections
    window: int | None = None  # Ollama has to be told

    @classmethod
    def of(cls, settings: ModelSettings) -> "Endpoint":
        provider, _, name = settings.model.partition("/")
        if not provider or not name:
            bare = settings.model.strip("/")
            likely = "anthropic" if bare.startswith("claude") else "openai"
            example = f"{bare}/NAME" if bare in _HOMES else f"{likely}/{bare}"
            raise UsageError(f"name the model as PROVIDER/NAME, such as {example}; not '{settings.model}'")
        base_url = _checked_url(settings.base_url) if settings.base_url else None
        return cls(provider, name, base_url, settings.timeout, facts_of(settings).window)

    def timed_for(self, request: Request) -> "Endpoint":
        return replace(self, timeout=wait_for_reply(self.timeout, request.max_output_tokens))

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def server(self) -> str | None:
        """--base-url, or the server that the provider's own variable names."""
        prefix = self.provider.upper()
        return self.base_url or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")

    @property
    def host(self) -> str:
        """For messages: without the password or query that a URL may hold."""
        url = self.server or _HOMES.get(self.provider)
        return urlsplit(url).netloc.rpartition("@")[2] if url else self.provider

    @property
    def is_local(self) -> bool:
        name = urlsplit(self.server or "").hostname or ""
        try:
            return name == "localhost" or ip_address(name).is_loopback
        except ValueError:
            return False

    @property
    def is_foreign(self) -> bool:
        """Whether --base-url names a server that the provider's key was not set up for."""
        homes = (_HOMES.get(self.provider), os.environ.get(f"{self.provider.upper()}_BASE_URL"))
        return bool(self.base_url) and _origin(self.base_url or "") not in map(_origin, filter(None, homes))

    @property
    def key_variable(self) -> str:
        if self.is_foreign or (self.base_url and os.environ.get(KEY_VARIABLE)):
            return KEY_VARIABLE
        return f"{self.provider.upper()}_API_KEY"

    def key(self) -> str | None:
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise NoAccess(f"{self.model}: {self.key_variable} has characters that no key has")
        return key or None

    def missing_key(self) -> NoAccess:
        return NoAccess(f"{self.model} needs a key: set {self.key_variable}")


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("--base-url must be an http or https URL, such as http://localhost:8000/v1")
    return url.rstrip("/")
