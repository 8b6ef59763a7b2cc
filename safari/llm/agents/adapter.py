"""One call through a client, and what its failures mean."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from safari.errors import UsageError
from safari.llm.agents import PROVIDER, process
from safari.llm.agents.agent import Agent, Call, Failed, UsedTool, events_in
from safari.llm.agents.claude import CLAUDE
from safari.llm.agents.codex import CODEX
from safari.llm.agents.gemini import GEMINI
from safari.llm.agents.transcript import Transcript
from safari.llm.messages import NoAccess, Reply, Request, Unavailable, repaired
from safari.llm.providers import failures
from safari.llm.providers.endpoint import Endpoint
from safari.llm.retries import TransientError

AGENTS = {"claude": CLAUDE, "codex": CODEX, "gemini": GEMINI}
_MODEL_NAME = re.compile(r"\w[\w.:/@\[\]-]*")  # it goes on a command line
_LAST_WORDS = 20_000  # characters of standard error
_TOO_OLD = re.compile(r"unknown (?:option|argument)|unexpected argument", re.IGNORECASE)
_SIGNED_OUT = re.compile(
    r"not (?:logged|signed) in|/login|(?:log|sign) ?in again|unauthori[sz]ed|unauthenticated"
    r"|authenticat|auth method|manual authorization|refresh token|invalid_grant|API key not valid",
    re.IGNORECASE,
)
_USAGE_LIMIT = re.compile(
    r"usage[_ ]limit|(?:hit|reached) your .{0,30}limit|(?:hour|daily|weekly|session) limit"
    r"|out of .{0,10}usage|exhausted your|quota exceeded|daily quota|credit balance",
    re.IGNORECASE,
)
_STATUS = re.compile(r"""(?:status|API Error|HTTP|code)\W{1,6}([45]\d\d)\b""", re.IGNORECASE)


@dataclass(frozen=True)
class AgentAdapter:
    endpoint: Endpoint

    def __post_init__(self) -> None:
        name, has_model, model = self.endpoint.name.partition("/")
        if name not in AGENTS or (has_model and not _MODEL_NAME.fullmatch(model)):
            choices = ", ".join(f"{PROVIDER}/{one}" for one in AGENTS)
            raise UsageError(
                f"name one of {choices}, or add its model, as in cli/claude/opus; not '{self.endpoint.model}'"
            )
        if self.endpoint.base_url:
            raise UsageError(f"{self.endpoint.model} uses its client's own server, and takes no --base-url")

    def complete(self, request: Request) -> Reply:
        agent = AGENTS[self.endpoint.name.partition("/")[0]]
        ended = self._run(agent, request)
        try:
            return agent.read(repaired(events_in(ended.output)))
        except UsedTool as tool:
            raise NoAccess(
                f"{self.endpoint.model}: {agent.title} still has a tool of its own "
                f"({failures.quotable(str(tool))}), so it is not safe to show it a log"
            ) from None
        except Failed as failure:
            raise self._translated(agent, str(failure), ended) from None
        except (LookupError, TypeError, AttributeError):
            raise Unavailable(
                f"{self.endpoint.model}: the output of {agent.title} has an unknown form"
            ) from None

    def _run(self, agent: Agent, request: Request) -> process.Ended:
        endpoint = self.endpoint.timed_for(request)
        name, _, model = endpoint.name.partition("/")
        if not (program := shutil.which(name)):
            raise NoAccess(
                f"{endpoint.model} needs {agent.title}, and `{name}` is not on the PATH. "
                f"Install it with `npm install -g {agent.package}`, and sign in"
            )
        try:
            with TemporaryDirectory(prefix="safari-", ignore_cleanup_errors=True) as folder:
                call = Call(Transcript.of(request), model or None, Path(folder))
                call.workspace.mkdir()
                launch = agent.prepare(call)
                return process.run(str(Path(program).absolute()), launch, call.workspace, endpoint.timeout)
        except subprocess.TimeoutExpired:
            raise failures.timed_out(endpoint) from None
        except OSError as error:
            raise NoAccess(f"{endpoint.model}: {agent.title} could not be started: {error}") from None

    def _translated(self, agent: Agent, said: str, ended: process.Ended) -> Exception:
        errors = ended.errors[-_LAST_WORDS:].strip()
        said = said or _telling_line(errors) or f"it gave no reply, and exited with {ended.code}"
        found = _STATUS.search(said) or _STATUS.search(errors)
        status = int(found[1]) if found else None
        start, quoted = f"{self.endpoint.model}: {agent.title}", failures.quotable(said, 240)
        if failures.is_overflow(said) or failures.is_refusal(said):
            return failures.from_status(self.endpoint, 400, said, {}, title=agent.title)
        if _TOO_OLD.search(said):
            return NoAccess(f"{start} lacks a flag that safari needs to run it safely: update it ({quoted})")
        if _USAGE_LIMIT.search(said):
            return NoAccess(f"{start} has reached its usage limit. Run this again once it resets ({quoted})")
        if status == 401 or _SIGNED_OUT.search(said):
            return NoAccess(f"{start} is not signed in: {agent.sign_in} ({quoted})")
        if status == 403:  # the usual advice would be to check a key
            return Unavailable(f"{start} was turned away ({quoted})")
        if status:
            return failures.from_status(self.endpoint, status, said, {}, title=agent.title)
        return TransientError(f"{agent.title} failed: {quoted}", attempts=2, may_be_billed=True)


def _telling_line(errors: str) -> str:
    """Standard error also holds warnings before the cause, and a stack or the usage after it."""
    lines = errors.splitlines() or [""]
    causes = (_TOO_OLD, _USAGE_LIMIT, _SIGNED_OUT, re.compile("error", re.IGNORECASE))
    return next((line for cause in causes for line in lines if cause.search(line)), lines[-1])
