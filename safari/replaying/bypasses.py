"""Signs that an agent calls a model without going through safari. Such calls are live in every try."""

import asyncio
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

from safari.replaying.live import LiveCalls
from safari.replaying.other_servers import claude_settings, dotenv_files
from safari.replaying.upstream import VARIABLES, Upstream, host_of

_UNSEEN = "are not recorded, not served from the log, and not counted against --max-cost"
# These send a client's calls by a way that safari does not serve.
_OTHER_WAYS = re.compile(
    r"CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY)|GOOGLE_GENAI_USE_(?:VERTEXAI|GCA)|GEMINI_API_BASE"
    r"|AZURE_(?:OPENAI_ENDPOINT|API_BASE)"
)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0  # seconds between looks at the agent's connections


def signs_in_settings(command: Sequence[str], upstream: Upstream) -> list[str]:
    """Before the agent runs."""
    routed = {name for sdk in upstream.bases for name in VARIABLES[sdk]}
    settings = {name: value for _, values in dotenv_files(command) for name, value in values.items()}
    settings |= os.environ
    hosts = {upstream.host(sdk) for sdk in upstream.bases}
    signs = []
    for name, value in settings.items():
        is_on = value.lower() not in ("", "0", "false")
        if name not in routed and is_on and _OTHER_WAYS.fullmatch(name):
            signs.append(f"{name} is set, and calls that follow it go around safari: they {_UNSEEN}")
        elif name not in routed and value.startswith("http") and host_of(value) in hosts:
            signs.append(
                f"{name} holds the model's address, and calls made with it go around safari: they {_UNSEEN}"
            )
    for file, values in claude_settings() if any("claude" in word for word in command) else ():
        names = [name for name in values if name in VARIABLES["anthropic"] or _OTHER_WAYS.fullmatch(name)]
        signs += [
            f"{file} sets {name}, so Claude Code's calls go around safari: they {_UNSEEN}" for name in names
        ]
    return signs


def signs_in_calls(calls: LiveCalls) -> Iterator[str]:
    for path in calls.unlogged:
        yield f"calls to {path} were only forwarded: they are not recorded, and are live in every try"


class ConnectionWatch:
    """Looks now and then for the agent's connections straight to the upstream. It may miss a short one."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._addresses: dict[str, set[tuple[str, int]]] = {}  # by SDK
        self.signs: list[str] = []

    async def watch(self, groups: list[int], sdks: set[str]) -> None:
        """`groups` are the agent's processes, and `sdks` those that it has used. Both may still grow."""
        pause = _FIRST_PAUSE
        while not self.signs:
            await asyncio.sleep(pause := min(pause * 1.05, _LONGEST_PAUSE))
            peers = await asyncio.to_thread(_peers, list(groups)) if sdks else set()
            for sdk in list(sdks) if peers else ():
                if peers & await self._addresses_of(sdk):
                    host = self._upstream.host(sdk)
                    self.signs = [
                        f"the agent also connected straight to {host}: calls made that way {_UNSEEN}"
                    ]

    async def _addresses_of(self, sdk: str) -> set[tuple[str, int]]:
        if sdk not in self._addresses:
            url = urlsplit(self._upstream.bases[sdk])
            self._addresses[sdk] = set()
            with suppress(OSError):
                found = await asyncio.get_running_loop().getaddrinfo(url.hostname, url.port or url.scheme)
                self._addresses[sdk] = {(str(each[4][0]), int(each[4][1])) for each in found}
        return self._addresses[sdk]


def _peers(leaders: list[int]) -> set[tuple[str, int]]:
    peers = set()
    for leader in leaders:
        with suppress(psutil.Error):
            process = psutil.Process(leader)
            for member in (process, *process.children(recursive=True)):
                peers |= {tuple(each.raddr) for each in member.net_connections("tcp") if each.raddr}
    return peers
