"""Where the agent's requests really go."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from safari.errors import UsageError
from safari.replaying.other_servers import anthropic_profile, dotenv_files

# For each SDK: the variables that name its server, in the order in which they are read, and its own default.
VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
    "azure": ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
}
_DEFAULTS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_MAKERS = {"anthropic": "Anthropic", "gemini": "Google", "azure": "Azure"}
_AZURE_HOST = re.compile(r".*\.azure\.(?:com|us|cn)")


@dataclass(frozen=True)
class Upstream:
    """The base URL for each SDK."""

    bases: Mapping[str, str]

    @classmethod
    def choose(cls, given: str | None, environment: Mapping[str, str]) -> "Upstream":
        """Azure is served only where it is named, as some agents take its variable for a switch."""
        bases = dict(_DEFAULTS)
        if given is not None:
            bases = dict.fromkeys(("openai", "anthropic", "gemini"), _checked(given, "--upstream"))
            bases |= {"azure": bases["openai"]} if _AZURE_HOST.fullmatch(host_of(given)) else {}
        for sdk, names in VARIABLES.items():
            name = next((name for name in names if environment.get(name)), None)
            if name and (given is None or sdk not in bases):
                bases[sdk] = _checked(environment[name], name)
        return cls(bases)

    @classmethod
    def for_agent(cls, command: Sequence[str], given: str | None, folder: Path | None = None) -> "Upstream":
        """As `choose`, but a default is refused where the agent on its own might have called elsewhere."""
        upstream = cls.choose(given, os.environ)
        if given is not None:
            return upstream
        for sdk, file, server in _servers_in_files(command, folder):
            is_default = sdk in upstream.bases and not any(os.environ.get(name) for name in VARIABLES[sdk])
            if is_default and host_of(server) != upstream.host(sdk):
                raise UsageError(
                    f"{file} names the server {host_of(server)}, but safari would send the agent's prompts "
                    f"and key to {upstream.host(sdk)}: say which is meant with --upstream URL"
                )
        return upstream

    @property
    def notice(self) -> str:
        usual = self.host("openai")
        others = [
            f"from {name}'s SDK to {self.host(sdk)}"
            for sdk, name in _MAKERS.items()
            if sdk in self.bases and self.host(sdk) != usual
        ]
        if not others:
            return f"The agent's calls go to {usual}."
        return f"The agent's calls go to {usual}, or {', or '.join(others)} (see --upstream)."

    def url(self, sdk: str, path: str, query: str = "") -> str:
        """Where the SDK would have sent a request for `path`."""
        base = urlsplit(self.bases[sdk])
        root = base.path.rstrip("/")
        if sdk != "openai" and re.match(
            r"/(?:v1\w*|openai)/", path
        ):  # one URL that ends in /v1 serves all SDKs
            root = root.removesuffix("/v1")
            root = root.removesuffix("/openai") if path.startswith("/openai/") else root
        return urlunsplit(
            (base.scheme, base.netloc, root + path, "&".join(filter(None, (base.query, query))), "")
        )

    def host(self, sdk: str) -> str:
        return host_of(self.bases[sdk])


def _servers_in_files(command: Sequence[str], folder: Path | None) -> Iterator[tuple[str, Path, str]]:
    """The SDK, the file and the URL, wherever a dotenv file or a profile names a server."""
    environment = dict(os.environ)
    for file, values in dotenv_files(command, folder):
        environment = values | environment  # it may choose the profile
        for sdk, names in VARIABLES.items():
            yield from ((sdk, file, values[name]) for name in names if name in values)
    file, server = anthropic_profile(environment)
    if server:
        yield "anthropic", file, server


def host_of(url: str) -> str:
    """With its port, and without a password."""
    try:
        host = urlsplit(url.strip()).netloc.rpartition("@")[2]
    except ValueError:
        host = ""
    return host.lower() or "(not a URL)"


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
