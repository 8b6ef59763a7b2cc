"""Errors of the server that runs the model, and whether they are what ended a run."""

import re
from collections.abc import Iterator, Sequence

from safari.trajectory import Step

_OPENING = 300  # characters of an error that say what it is; the rest may quote the task or a tool's output
_MOST_NOTICES = 30
_TRACEBACK = "Traceback (most recent call last)"
_STATUS = r"(?:5\d\d|40[1238]|429)\b"
# What only a model's client says.
_OF_A_PROVIDER = re.compile(
    r"""\b(?:Unknown)?API\w*(?:Error|Exception)\b(?![^\n]{0,30}\b(?:400|413|422)\b)
    | \bAPI\ Error(?!\W+(?:400|413|422)\b)
    | \b(?:RateLimit|Overloaded|(?:Agent)?Authentication|ModelNotFound|NetworkConnection)Error\b
    | \b(?:InternalServer|ServiceUnavailable|BadGateway)Error\b | \bThrottlingException\b | litellm\.Timeout
    | \b(?:overloaded|rate_limit|api|server|authentication|infrastructure)_error\b | \bexit_api\b
    | insufficient_quota | RESOURCE_EXHAUSTED | credit\ balance | (?:invalid|incorrect)\ api\ key
    | (?:model|service|server)s?\ (?:is|are)\ (?:currently\ )?(?:overloaded|at\ capacity)
    | stream\ disconnected | experiencing\ high\ (?:demand|load) | exceeded\ your\ current\ quota
    | You've\ hit\ your\ \w*\ ?limit""",
    re.IGNORECASE | re.VERBOSE,
)
# What any server may say. It is the provider's only if the agent was waiting for the model.
_OF_A_SERVER = re.compile(
    rf"""\b(?:HTTP|status(?:[ _]?code)?|error\ code)\W{{1,3}}{_STATUS} | \A\W*{_STATUS}\W+[a-z]
    | \boverloaded\b | rate.?limit | too\ many\ requests | service\ (?:is\ )?(?:temporarily\ )?unavailable
    | bad\ gateway | gateway\ time.?out | internal\ server\ error | \A\W*connection\ error""",
    re.IGNORECASE | re.VERBOSE,
)
# The run used up what it was allowed, or was refused or stopped, whatever else its last lines say.
_OWN_LIMIT = re.compile(
    r"context.?(?:length|window)|prompt is too long|output.?(?:token|length)|content.?(?:policy|filter)"
    r"|usage policy|safety|was aborted|agent.?time.?out|agent (?:execution )?timed out",
    re.IGNORECASE,
)
_OF_A_SANDBOX = re.compile(
    r"docker|container|sandbox|daytona|image pull|pull(?:ing)? (?:the )?image", re.IGNORECASE
)
# Coding agents print these as if the model had said them.
_CLIENT_NOTICE = re.compile(
    r"\s*(?:\[?API Error[: ] ?[\w(]|Invalid API key · |Credit balance is too low\s*\Z"
    r"|You've hit your \w* ?limit · )"
)


def final_outage(steps: Sequence[Step], stop_reason: str | None) -> str | None:
    """The provider's error, if the agent did nothing after it and no limit of the run's own ended it."""
    notices = list(closing_notices(steps))
    errors = [step.text for step in notices if step.is_error or _CLIENT_NOTICE.match(step.text)]
    errors = [_gist(text) for text in (*errors, stop_reason) if text]
    if not errors or any(map(_OWN_LIMIT.search, errors)):
        return None
    last_work = steps[-len(notices) - 1] if len(notices) < len(steps) else None
    awaits_tool = bool(last_work and last_work.tool_calls and not last_work.results)
    return next((text for text in errors if is_provider_error(text, awaits_tool=awaits_tool)), None)


def closing_notices(steps: Sequence[Step]) -> Iterator[Step]:
    """What the harness wrote after the agent's last work, the last first."""
    for step in steps[:-_MOST_NOTICES:-1]:
        is_failed_reply = step.role == "assistant" and (step.is_error or _CLIENT_NOTICE.match(step.text))
        if step.results or not (step.role == "system" or is_failed_reply):
            return
        yield step


def is_provider_error(text: str, *, awaits_tool: bool = False) -> bool:
    text = _gist(text)
    if _OF_A_SANDBOX.search(text):
        return False
    return bool(_OF_A_PROVIDER.search(text) or (not awaits_tool and _OF_A_SERVER.search(text)))


def _gist(error: str) -> str:
    """The line that names the error, with no word cut in two: a secret that is cut cannot be masked."""
    lines = error.strip().splitlines() or [""]
    line = lines[-1] if lines[0].startswith(_TRACEBACK) else lines[0]
    end = line.find(" ", _OPENING)
    return line if end < 0 else line[:end]
