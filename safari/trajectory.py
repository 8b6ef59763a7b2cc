"""A run and its steps: what every reader makes and every engine takes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool", "unknown"]


class TokenCount(NamedTuple):
    """What one request to a model used, as the log states it."""

    input: int  # including those read from a cache or written to it
    output: int  # including reasoning


@dataclass(slots=True)
class ToolDefinition:
    """A tool that the agent was offered."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)  # a JSON Schema


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any  # parsed JSON, or the log's own string where that is not JSON
    id: str | None = None
    result_step: int | None = None


@dataclass(slots=True)
class ToolResult:
    """One result inside a step: `step.text[start:end]`."""

    start: int
    end: int
    name: str | None = None
    call_id: str | None = None
    call_step: int | None = None
    is_error: bool = False  # only the log's explicit marker; many failures carry none
    exit_code: int | None = None
    is_declined: bool = False  # the user turned the call down, so it never ran, and no tool failed


@dataclass(slots=True)
class Step:
    """One message, span or event. A step made only of tool results has the role `tool`."""

    index: int
    role: Role
    agent: str
    text: str  # everything readable: reasoning, message, rendered calls and results
    tool_calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    is_error: bool = False
    source_id: str | None = None
    time: float | None = None  # seconds since the epoch
    logprobs: tuple[tuple[str, float], ...] | None = None  # (token, ln p)
    calls_start: int | None = None  # where the rendered calls begin in `text`
    reasoning_end: int = 0  # `text[:reasoning_end]` is the model's reasoning
    tokens: TokenCount | None = None  # on only one of the steps of a reply, so that they can be summed

    @property
    def prose(self) -> str:
        """What the speaker wrote: the start of `text`, before any rendered call or result."""
        end = len(self.text) if self.calls_start is None else self.calls_start
        return self.text[: min(end, self.results[0].start) if self.results else end]


@dataclass(frozen=True, slots=True)
class Request:
    """One thing that the user asked for, and the steps that answer it."""

    number: int  # from 1
    start: int
    end: int  # the last of its steps
    text: str


@dataclass(slots=True)
class Run:
    steps: list[Step]
    task: str = ""
    instructions: str = ""  # a system prompt or policy that the log keeps outside its steps
    path: str = ""
    id: str = ""
    format: str = ""
    sha256: str = ""  # of the file's bytes
    warnings: list[str] = field(default_factory=list)
    shares_file: bool = False  # with other runs, so that it takes its id to name it
    tools: tuple[ToolDefinition, ...] = ()
    model: str | None = None  # the agent's; the first one, if the log names several
    stop_reason: str | None = None  # the error or limit that cut the run short, such as `max_steps`
    # The steps that the user rewound, numbered among themselves. A call with a `result_step` did run.
    withdrawn: tuple[Step, ...] = ()
    losses: list[str] = field(default_factory=list)  # the warnings that mean that content is missing
    opens_midway: bool = False  # the session began before the log does, so what it lacks proves nothing
    request: Request | None = None  # the one that `--request` chose, whose text is then the `task`
    ignored_kinds: frozenset[str] = frozenset()  # of findings, which `--ignore` leaves out
    log_path: str = ""  # of a job's trial: the file that its steps come from
    is_lost: bool = False  # a trial that left no log, so that its steps hold none of the agent's work

    @property
    def scope(self) -> range:
        """The steps whose work is in question. The others stay readable, and earlier instructions bind."""
        if self.request is None:
            return range(len(self.steps))
        return range(self.request.start, self.request.end + 1)


@dataclass(slots=True)
class Labels:
    """What a file says about a run's outcome. Kept off `Run`, so that no engine can see it."""

    passed: bool | None = None
    fault_steps: tuple[int, ...] = ()
    fault_agent: str | None = None
    expected_answer: str | None = None
    expected_calls: tuple[ToolCall, ...] = ()
    ratings: dict[str, float] = field(default_factory=dict)
    task_key: str | None = None  # the same for every attempt at one task
    domain: str | None = None
    agent_model: str | None = None
    grader_log: str | None = None  # what the grader printed, such as the output of the hidden tests
    conflict: str | None = None  # a warning, where the file gives outcomes that disagree
    reward: float | None = None  # the grader's number, which may give partial credit
    is_reversed: bool = False  # a row of --labels replaced the log's outcome with its opposite
    graded: bool = True  # False where the grader broke or the provider ended the run; `passed` is then None
    outcome_reason: str | None = None  # why it was not graded, or the exception that ended its trial

    @property
    def may_have_passed(self) -> bool:
        """Whether the run can stand as a passing one, where the user offers it as such."""
        return self.graded and self.passed is not False


@dataclass(slots=True)
class Unread:
    """What a reader did not understand in a run's log, from which it is judged whether to warn."""

    raw_steps: list[int] = field(default_factory=list)  # those that hold JSON of an unknown shape
    roles: Counter[str] = field(default_factory=Counter)  # unknown ones, taken for agents' names
    fields: Counter[str] = field(default_factory=Counter)  # keys of messages that seem to hold calls
    records: dict[str, list[str]] = field(default_factory=dict)  # by unknown kind: how each one's text opens


@dataclass(slots=True)
class Entry:
    """What a reader makes of a file or of a record in it: a `LabelledRun`, an `Unreadable` or a `Skipped`."""

    run: Run  # of the last two, only what is known: always the path, and for a record an id
    labels: Labels = field(default_factory=Labels)

    @property
    def task_id(self) -> str | None:
        """The task's id as the file writes it: `3` for the key `retail/3`. None if the key is its wording."""
        key, domain = self.labels.task_key, self.labels.domain
        if not key or key.strip() == self.run.task.strip():
            return None
        return key.removeprefix(f"{domain}/") if domain else key


@dataclass(slots=True)
class LabelledRun(Entry):
    unread: Unread | None = field(default=None, compare=False, repr=False)


@dataclass(slots=True, kw_only=True)
class Unreadable(Entry):
    """A run or a whole log that could not be read. It is always an error."""

    message: str


@dataclass(slots=True, kw_only=True)
class Skipped(Entry):
    """A file or a record that holds no run."""

    reason: str  # which opens with the file's name
    name: str | None = None  # of a record: what follows `PATH#` in the pattern that excludes it
    is_accounted_for: bool = False  # it is known to hide no run, or the user has excluded it
