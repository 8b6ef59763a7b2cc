"""A session as a series of requests: each thing that the user asked for, and the steps that answer it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from safari.errors import InputError
from safari.signals import follow_ups
from safari.signals.actions import actions_of
from safari.signals.harness import is_from_person, slash_command
from safari.signals.voices import Voice, voice_of
from safari.trajectory import Request, Run, Step

LAST = "last"
BEFORE_THE_LOG = "(asked before the log begins)"

# A benchmark or a trace holds one task, however many turns its harness or its simulated user takes.
_ONE_TASK = ("tau2-bench", "tau-bench", "who-and-when", "inspect", "atif", "swe-agent", "mini-swe-agent",
             "pairs", "smolagents", "openinference")  # fmt: skip
CODING_CLIENTS = ("claude-code", "codex", "gemini-cli", "opencode", "pi", "copilot-cli", "cline", "cursor")
PLAN_ACCEPTED = re.compile(r"Implement the (?:following )?plan[:.]")
_STOPPED = re.compile("interrupted|aborted|cancell?ed")
_LONG_PAUSE = 30 * 60  # seconds, after which a message no longer steers the work that was cut short


def requests_of(run: Run) -> list[Request]:
    """In order, and at least one if there is a step. Only what precedes the first prompt belongs to none."""
    steps = run.steps
    prompts = [step for step in steps if is_prompt(step, steps)]
    if not prompts:
        return [Request(1, 0, len(steps) - 1, run.task)] if steps else []
    first = prompts[0]
    has_earlier_work = any(step.tool_calls for step in steps[: first.index])
    openings = [(0 if has_earlier_work else first.index, _first_text(run, first))]
    if run.format not in _ONE_TASK:
        openings += [(prompt.index, _text(prompt)) for prompt in _later_openings(run, prompts)]
    if len(openings) > 1 and openings[1][0] == first.index:
        openings[0] = (0, BEFORE_THE_LOG)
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


def is_saved_session(run: Run) -> bool:
    """A coding client's own history. It dates each prompt, which the stream of a headless run does not."""
    if run.format not in CODING_CLIENTS or run.log_path:
        return False
    return next((step.time for step in run.steps if step.role == "user"), None) is not None


def is_prompt(step: Step, steps: Sequence[Step]) -> bool:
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
    is_readers = run.task and (run.request is None or run.request.number == 1)
    return run.task if is_readers and (run.format in _ONE_TASK or run.task in prompt.text) else _text(prompt)


def _later_openings(run: Run, prompts: list[Step]) -> Iterator[Step]:
    steps, first = run.steps, prompts[0]
    follows_work = run.opens_midway and any(step.tool_calls for step in steps[: first.index])
    if not (later := prompts if follows_work else prompts[1:]):
        return
    is_new = _is_new_job if _is_coding(run) else _is_new_topic
    turn: list[Step] = []
    since: list[Step] = []
    candidates = {prompt.index for prompt in later}
    for step in steps[0 if follows_work else first.index :]:
        if step.index in candidates and turn and is_new(step, _Before(turn, since)):
            yield step
            turn, since = [], []  # further messages are answered together with it, until the agent has worked
        if is_work(step):
            if any(each.index in candidates for each in since):
                turn = []
            turn += [*since, step]
            since = []
        else:
            since.append(step)


def _is_coding(run: Run) -> bool:
    actions = (action for step in run.steps if step.tool_calls for action in actions_of(step))
    return run.format in CODING_CLIENTS or any(action.is_code for action in actions)


def is_work(step: Step) -> bool:
    return bool(step.results) or voice_of(step) in (Voice.AGENT, Voice.TOOL)


@dataclass(frozen=True)
class _Before:
    """What a message of the user's follows."""

    turn: Sequence[Step]  # from the user's previous message to the agent's latest step
    since: Sequence[Step]  # the notices and commands after that

    @property
    def is_at_work(self) -> bool:
        last = self.turn[-1]
        return bool(last.tool_calls or last.results) or voice_of(last) is Voice.TOOL

    @property
    def was_stopped(self) -> bool:
        """By the user, or by an error."""
        last = self.turn[-1]
        notices = (step for step in self.since if step.role == "system")
        is_declined = last.role == "tool" and any(result.is_declined for result in last.results)
        return is_declined or any(step.is_error or _STOPPED.search(step.text, 0, 60) for step in notices)

    @property
    def question(self) -> str:
        last = self.turn[-1]
        return follow_ups.closing_question(last.prose[last.reasoning_end :])

    @property
    def text(self) -> str:
        return "\n".join(step.text for step in self.turn if step.role != "system")

    def is_long_before(self, prompt: Step) -> bool:
        ended = self.turn[-1].time
        return ended is not None and prompt.time is not None and prompt.time - ended > _LONG_PAUSE


def _is_new_job(prompt: Step, before: _Before) -> bool:
    """For a coding agent, any message that follows a finished turn is one, unless it reacts to that turn."""
    text = _text(prompt)
    is_bare_command = slash_command(prompt) is not None and " " not in text
    if is_bare_command or follow_ups.is_reaction(text):
        return False
    if PLAN_ACCEPTED.match(text) and any("plan" in step.text[:200].lower() for step in before.turn[-2:]):
        return False
    if any(slash_command(step) == "/clear" for step in before.since):
        return True
    if before.was_stopped:
        drops_the_work = follow_ups.changes_topic(text) or follow_ups.is_unrelated(text, before.text)
        return drops_the_work or before.is_long_before(prompt)
    if before.is_at_work:
        return before.is_long_before(prompt)
    return follow_ups.changes_topic(text) or not follow_ups.answers(text, before.question)


def _is_new_topic(prompt: Step, before: _Before) -> bool:
    """A dialogue, such as a customer's, is one task until the user plainly turns to something else."""
    text = _text(prompt)
    if before.is_at_work or before.question or follow_ups.is_reaction(text):
        return False
    is_unrelated = not follow_ups.opens_politely(text) and follow_ups.is_unrelated(text, before.text)
    return is_unrelated or follow_ups.changes_topic(text) or before.is_long_before(prompt)
