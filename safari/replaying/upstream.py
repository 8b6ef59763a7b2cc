"""Where the agent's requests really go."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit, urlunsplit

from safari.errors import UsageError

# For each SDK: the variables that name its server, in the order in which they are read, and its own default.
VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
}
_DEFAULTS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


@dataclass(frozen=True)
class Upstream:
    """The base URL for each SDK."""

    bases: Mapping[str, str]

    @classmethod
    def choose(cls, given: str | None, environment: Mapping[str, str]) -> "Upstream":
        if given is not None:
            return cls(dict.fromkeys(VARIABLES, _checked(given, "--upstream")))
        bases = dict(_DEFAULTS)
        for sdk, names in VARIABLES.items():
            if name := next((name for name in names if environment.get(name)), None):
                bases[sdk] = _checked(environment[name], name)
        return cls(bases)

    def url(self, sdk: str, path: str, query: str = "") -> str:
        """Where the SDK would have sent a request for `path`."""
        base = urlsplit(self.bases[sdk])
        root = base.path.rstrip("/")
        if sdk == "anthropic" and path.startswith("/v1/"):  # one URL that ends in /v1 serves both SDKs
            root = root.removesuffix("/v1")
        return urlunsplit(
            (base.scheme, base.netloc, root + path, "&".join(filter(None, (base.query, query))), "")
        )

    def host(self, sdk: str) -> str:
        return urlsplit(self.bases[sdk]).netloc


def _checked(url: str, name: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"{name} must be an http or https URL, such as http://localhost:8000/v1")
    if "@" in parts.netloc:
        raise UsageError(f"{name} must not hold a password: the agent's own headers carry its key")
    return url
