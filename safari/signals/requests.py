"""A session as a series of requests: each thing that the user asked for, and the steps that answer it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from safari.errors import InputError
from safari.signals import follow_ups
from safari.signals.harness import is_from_person, slash_command
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Request, Run, Step

LAST = "last"
BEFORE_THE_LOG = "(asked before the log begins)"

# A benchmark sets one task, however many turns its harness or its simulated user takes.
_ONE_TASK = ("tau2-bench", "tau-bench", "who-and-when", "inspect", "swe-agent", "mini-swe-agent", "pairs")
# Elsewhere, such as in a customer's chat, whatever follows the agent's question is its answer.
_CODING_CLIENTS = ("claude-code", "codex", "gemini-cli", "opencode", "pi", "copilot-cli", "cline", "cursor")
_PLAN_ACCEPTED = re.compile(r"Implement the (?:following )?plan[:.]")
_LONG_PAUSE = 30 * 60  # seconds, after which a message no longer steers the work that was cut short


def requests_of(run: Run) -> list[Request]:
    """In order, and at least one if there is a step. Only what precedes the first prompt belongs to none."""
    steps = run.steps
    prompts = [step for step in steps if _is_prompt(step, steps)]
    if not prompts:
        return [Request(1, 0, len(steps) - 1, run.task)] if steps else []
    first = prompts[0]
    has_earlier_work = any(step.tool_calls for step in steps[: first.index])
    openings = [(0 if has_earlier_work else first.index, _first_text(run, first))]
    if run.format not in _ONE_TASK:
        if run.opens_midway and has_earlier_work and _begins_request(first, steps[: first.index], run):
            openings = [(0, BEFORE_THE_LOG), (first.index, _text(first))]
        openings += _later_openings(run, prompts)
    ends = [start - 1 for start, _ in openings[1:]] + [len(steps) - 1]
    return [
        Request(number, start, end, text)
        for number, ((start, text), end) in enumerate(zip(openings, ends, strict=True), 1)
    ]


def with_request(run: Run, request: Request) -> Run:
    """The run as an answer to one request. It keeps all its steps, and takes that request's ending."""
    stop_reason = run.stop_reason
    if request.end < len(run.steps) - 1:
        last = run.steps[request.end]
        stop_reason = last.text if last.role == "system" and last.is_error else None
    return replace(run, request=request, task=request.text, stop_reason=stop_reason)


def without_later_requests(run: Run) -> Run:
    """The run as it stood when its chosen request ended."""
    end = run.scope.stop
    if end == len(run.steps):
        return run

    def as_it_stood(step: Step) -> Step:
        calls = (
            made if (made.result_step or 0) < end else replace(made, result_step=None)
            for made in step.tool_calls
        )
        return replace(step, tool_calls=tuple(calls))

    return replace(run, steps=[as_it_stood(step) if step.tool_calls else step for step in run.steps[:end]])


def chosen_request(run: Run, wanted: int | str) -> Request:
    """The one that `--request` names, by its number or as `last`."""
    requests = requests_of(run)
    number = len(requests) if wanted == LAST else int(wanted)
    if not 1 <= number <= len(requests):
        name = f"{run.path}#{run.id}" if run.shares_file else run.path
        has = f"{len(requests)} request{'' if len(requests) == 1 else 's'}"
        raise InputError(f"{name}: there is no request {wanted}: it has {has}. `show --requests` lists them")
    return requests[number - 1]


def _is_prompt(step: Step, steps: Sequence[Step]) -> bool:
    """Words of the user's for the agent. Most slash commands, such as /clear, are for the client."""
    if step.results or not is_from_person(step) or not step.prose.strip():
        return False
    if slash_command(step) is None:
        return True
    for index in range(step.index + 1, len(steps)):
        following = steps[index]
        if following.role != "system" or following.text.startswith("<local-command-std"):
            return following.role == "assistant"
    return False


def _text(prompt: Step) -> str:
    return slash_command(prompt) or prompt.prose.strip()


def _first_text(run: Run, prompt: Step) -> str:
    """The reader's task is the first prompt without its template, unless `with_request` has replaced it."""
    return run.task if run.task and (run.request is None or run.request.number == 1) else _text(prompt)


def _later_openings(run: Run, prompts: list[Step]) -> Iterator[tuple[int, str]]:
    for earlier, prompt in pairwise(prompts):
        if _begins_request(prompt, run.steps[earlier.index : prompt.index], run):
            yield prompt.index, _text(prompt)


def _begins_request(prompt: Step, before: Sequence[Step], run: Run) -> bool:
    """`before` runs from the user's previous message up to this one."""
    text = _text(prompt)
    work = [step for step in before if voice_of(step) in (Voice.AGENT, Voice.TOOL) or step.results]
    if not work:  # the agent has yet to answer the previous message, so both are answered together
        return _is_passed_over(before[0], prompt, run)
    last, since = work[-1], run.steps[work[-1].index + 1 : prompt.index]
    is_bare_command = slash_command(prompt) is not None and " " not in text
    if is_bare_command or follow_ups.is_reaction(text):
        return False
    if _PLAN_ACCEPTED.match(text) and any("plan" in step.text[:200].lower() for step in work[-2:]):
        return False
    if any(slash_command(step) == "/clear" for step in since):
        return True
    if _was_stopped(since) or (last.role == "tool" and any(each.is_declined for each in last.results)):
        return _pause(last, prompt) > _LONG_PAUSE or _drops_the_work(text, before)
    if last.tool_calls or last.results or voice_of(last) is Voice.TOOL:  # it steers the agent at work
        return _pause(last, prompt) > _LONG_PAUSE
    question = follow_ups.closing_question(last.prose[last.reasoning_end :])
    if question and run.format not in _CODING_CLIENTS:
        return False
    return follow_ups.changes_topic(text) or not follow_ups.answers(text, question)


def _is_passed_over(earlier: Step, prompt: Step, run: Run) -> bool:
    """Whether the previous message only said thanks, so that this one follows the agent's finished turn."""
    reply = run.steps[earlier.index - 1] if earlier.index else None
    if reply is None or reply.role != "assistant" or reply.tool_calls:
        return False
    return follow_ups.is_reaction(_text(earlier)) and _begins_request(prompt, [reply], run)


def _was_stopped(notices: Sequence[Step]) -> bool:
    """By the user's interruption, or by an error."""
    return any(
        step.is_error or re.search("interrupted|aborted|cancell?ed", step.text[:60]) for step in notices
    )


def _drops_the_work(text: str, before: Sequence[Step]) -> bool:
    said = "\n".join(step.text for step in before if step.role != "system")
    return follow_ups.changes_topic(text) or follow_ups.is_unrelated(text, said)


def _pause(earlier: Step, later: Step) -> float:
    return 0 if earlier.time is None or later.time is None else later.time - earlier.time
