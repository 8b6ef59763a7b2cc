"""Files that are not JSON: transcripts whose turns open with a speaker's name, and CSV."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator

from safari.readers.bytes.source import Source
from safari.readers.bytes.tables import column_names, find_header
from safari.readers.bytes.unpacking import peek
from safari.readers.formats import pairs
from safari.readers.messages.building import Message, Output, RunBuilder
from safari.readers.messages.roles import ROLES, TRANSLATED_ROLES, speaker
from safari.readers.scalars import as_time
from safari.text.decoding import decode_utf8
from safari.text.fences import fenced_spans
from safari.trajectory import Entry, LabelledRun, Role

_NAME = r"[^\W\d][\w.\u0900-\u0e7f-]{0,39}(?: [\w.-]{1,20}){0,2}"  # with the vowel signs of Hindi and Thai
# With no space after it, a colon opens a turn only in text that has no spaces, or after `User` and the like.
_COLON = (
    r"(?:[ \xa0\u202f]?\uff1a(?:\*\*)?|[ \xa0\u202f]?:(?:\*\*)?"
    r"(?:(?=\s|$|[^\x00-\x7f])|(?<=[^\x00-\x7f]:)|(?<=^User:)|(?<=^Human:)|(?<=^Assistant:)|(?<=^AI:)))"
)
_TIME = r"(?:\[?(?P<time>\d[\d:./TZ +-]{3,34}?)\]?[ \t]+(?:- )?)?"
_PREFIX = re.compile(
    rf"^(?:={{3,}} (?P<banner>\w+) Message ={{3,}}$"  # LangChain's pretty_print
    rf"|-{{3,}} (?:\w+ \((?P<source>{_NAME})\)|(?P<ruled>{_NAME})) -{{3,}}$"  # AutoGen's console
    rf"|#{{1,4}} (?P<heading>{_NAME})[:\uff1a]?[ \t]*$"
    rf"|{_TIME}(?:[\[<【](?P<bracketed>{_NAME})[\]>】][:\uff1a]?"
    rf"|(?:#{{1,4}} |\*\*)?(?P<plain>{_NAME})"
    rf"(?: ?[(\uff08](?P<aside>[^()\n]{{1,60}}?)[)\uff09])?(?:\*\*)?{_COLON}))",
    re.MULTILINE,
)
_NAME_GROUPS = ("banner", "source", "ruled", "heading", "bracketed", "plain")
_REACT: dict[str, Role] = {"question": "user", "task": "user", "thought": "assistant"}
_REACT |= {"action": "assistant", "final answer": "assistant", "observation": "tool"}
_TOOL_LABELS = ("tool result", "tool output", "tool response", "function result")
# Words that open lines in ordinary output and prose, however often.
_LINE_OPENERS = (
    "answer args arguments author caution code command content date debug description error example exception"
    " exitcode fail failed fatal file from hint id info input important location message name note ok output"
    " parameters passed path price query raises reason result results returns status step subject summary"
    " stderr stdout tip title to todo total trace traceback type url usage value warn warning"
    " notice pass skip skipped xfail"
)
_NOT_SPEAKERS = frozenset(_LINE_OPENERS.split())
# In a log with `Assistant:`, a recurring `Address:` is a field in some output, but `Planner:` is an agent.
_JOBS = ("planner", "coder", "critic", "orchestrator", "executor", "reviewer", "verifier", "researcher",
         "surfer", "supervisor", "coordinator", "solver", "tester", "expert")  # fmt: skip
_MODELS = re.compile(
    r"(?:claude|chatgpt|gpt|gemini|copilot|llama|mistral|qwen|deepseek|grok|kimi|codex)(?![a-z])"
)
_PROBED = 2**20
_RULE = re.compile(r"\n-{20,}\s*\Z")


def read_text(source: Source) -> Iterator[Entry]:
    if header := find_header(source, pairs.is_header):
        yield from pairs.read(pairs.csv_records(source, *header), source)
        return
    if not peek(source.stream, 2**16).strip():
        raise source.unreadable("it is empty")
    if source.suffix in (".csv", ".tsv") or source.options.format == "pairs":
        columns = ", ".join(column_names(source))[:200] or "none"
        raise source.not_a_log(f"a table needs the columns input and output, and its header has: {columns}")
    start = source.stream.tell()
    head = _plain(decode_utf8(source.stream.read(_PROBED))[0])
    has_long_turn = source.stream.tell() - start == _PROBED and _opens_with_role(head)
    if not (has_long_turn or _speakers(head, _prefixes(head))):
        raise source.unreadable("line 1 is not JSON, and no lines open with speakers such as 'User:'")
    source.stream.seek(start)
    yield _transcript(_plain(source.decode(source.stream.read())), source)


def _plain(text: str) -> str:
    """Consoles colour the speakers' names, which would hide them."""
    return re.sub(r"\x1b\[[\d;]{0,40}m", "", text.replace("\r\n", "\n"))


def _prefixes(text: str) -> list[re.Match[str]]:
    """What may open a turn, outside code fences."""
    prefixes, fences = list(_PREFIX.finditer(text)), fenced_spans(text)
    edges = [edge for fence in fences for edge in fence]
    outside = [prefix for prefix in prefixes if bisect(edges, prefix.start()) % 2 == 0]
    labels = {label for label in map(_label, outside) if speaker(label)[1] is None}
    if not labels and any(speaker(_label(prefix))[1] is None for prefix in prefixes) and len(outside) < 2:
        return prefixes  # the whole transcript was pasted in a fence
    if len(re.findall(r"(?m)^[ \t]*```[^`\n]*$|: ?```[^`\n]*$", text)) % 2:
        # A reply was cut inside a block, so a block may seem to enclose the turns that follow it.
        kept = set(outside)
        return [prefix for prefix in prefixes if prefix in kept or _label(prefix) in labels]
    return outside


def _opens_with_role(text: str) -> bool:
    prefix = _PREFIX.match(text.lstrip())
    return prefix is not None and speaker(_label(prefix))[1] is None


def _label(prefix: re.Match[str]) -> str:
    return next(name for group in _NAME_GROUPS if (name := prefix[group]))


def _kind(label: str) -> str:
    """`Thought 3` and `thought` are one kind of turn."""
    return label.lower().rstrip("0123456789 ") if " " in label else label.lower()


def _speakers(text: str, prefixes: list[re.Match[str]]) -> set[str]:
    """Known roles, and other names that take turns. Empty if this is no transcript."""
    kinds = [_kind(_label(prefix)) for prefix in prefixes]
    counts = Counter(kinds)
    known = {kind for kind in counts if kind in ROLES or kind in _TOOL_LABELS or kind.endswith("agent")}
    known |= {
        kind
        for kind, prefix in zip(kinds, prefixes, strict=True)
        if prefix["source"] or (prefix["aside"] or "").startswith("to ")
    }
    known |= _translated(counts)
    if "observation" in counts and ("thought" in counts or "action" in counts):
        known |= counts.keys() & _REACT.keys()
    if not any(speaker(kind) == ("assistant", None) or kind == "thought" for kind in known):
        # The agents go by their own names: those that recur, or all of them where every line is a turn.
        dense = 2 * len(prefixes) > sum(bool(line.strip()) for line in text.split("\n"))
        recurring = {kind for kind, count in counts.items() if count > 1} - _NOT_SPEAKERS
        opens_file = bool(prefixes) and kinds[0] in recurring and text.count("\n", 0, prefixes[0].start()) < 3
        if known or (opens_file and (dense or len(recurring) > 1)):
            known |= counts.keys() - _NOT_SPEAKERS if dense else recurring
    else:
        known |= {kind for kind, count in counts.items() if count > 1 and kind.endswith(_JOBS)}
    known |= _answerers(kinds, known)
    turns = [prefix for kind, prefix in zip(kinds, prefixes, strict=True) if kind in known]
    return known if len(turns) > 1 and text.count("\n", 0, turns[0].start()) < 30 else set()


def _translated(counts: Counter[str]) -> set[str]:
    """Roles in other languages. Beside `User:` and `Assistant:`, a `Client:` is a field in some output."""
    found = counts.keys() & TRANSLATED_ROLES.keys()
    lacking = {"user", "assistant"} - {ROLES.get(kind) for kind in counts}
    if any(TRANSLATED_ROLES[kind] in lacking for kind in found):
        return found
    return {kind for kind in found if kind[-1] > "\u036f" and TRANSLATED_ROLES[kind] in ("user", "assistant")}


def _answerers(kinds: list[str], known: set[str]) -> set[str]:
    """Names that open the only answer to a user's turn: twice, or once if it is a model's name."""
    counts: Counter[str] = Counter()
    between: list[str] | None = None  # the other labels since the user spoke
    for kind in (*kinds, "user"):
        if kind in known or kind == "user":
            is_user = speaker(kind)[0] == "user"
            if is_user and between:
                counts[next(filter(_MODELS.match, between), between[0])] += 1
            between = [] if is_user else None
        elif between is not None and kind not in _NOT_SPEAKERS:
            between.append(kind)
    return {kind for kind, count in counts.items() if count > 1 or _MODELS.match(kind)}


def _warn_of_hidden_speakers(labels: Counter[str], speakers: set[str], source: Source) -> None:
    """Names that open more lines than the speakers do may be agents, or only a list inside a turn."""
    others = {label: count for label, count in labels.items() if _kind(label) not in speakers}
    hidden = [label for label, count in others.items() if count > 1 and _kind(label) not in _NOT_SPEAKERS]
    if len(hidden) > 1 and sum(labels[label] for label in hidden) > labels.total() - sum(others.values()):
        source.warn(
            f"lines that open with {', '.join(hidden[:3])} are read as parts of other turns. "
            f"If these are agents, write them as 'Assistant ({hidden[0]}):'"
        )


def _transcript(text: str, source: Source) -> LabelledRun:
    prefixes = _prefixes(text)
    speakers = _speakers(text, prefixes)
    _warn_of_hidden_speakers(Counter(map(_label, prefixes)), speakers, source)
    turns = [prefix for prefix in prefixes if _kind(_label(prefix)) in speakers]
    builder = RunBuilder()
    ends = [*(turn.start() for turn in turns[1:]), len(text)]
    for turn, end in zip(turns, ends, strict=False):
        builder.add(_message(turn, _RULE.sub("", text[turn.end() : end]).strip()))
    labelled = builder.finish(instructions=text[: turns[0].start()].strip() if turns else "")
    labelled.run.format = "text"
    if len(speakers) == 2 and all(
        speaker(kind)[1] and not kind.endswith((*_JOBS, "agent")) for kind in speakers
    ):
        # Perhaps a user and an assistant, in a language that is not known here.
        builder.unread.roles.update(step.agent for step in builder.steps if step.agent != step.role)
    return labelled


def _message(turn: re.Match[str], said: str) -> Message:
    label, aside = _label(turn), turn["aside"] or ""
    kind = _kind(label)
    role, agent = speaker(label)
    if kind in _REACT or kind in _TOOL_LABELS:
        role, agent = _REACT.get(kind, "tool"), None
    elif kind in ("user_proxy", "userproxy"):
        role = "user"
    elif agent is None and aside and not aside.startswith("to "):
        agent = aside
    time = as_time(turn["time"]) if turn["time"] and turn["time"][4:5] == "-" else None
    if role == "tool":
        return Message(role, outputs=[Output(said, name=agent)], time=time)
    return Message(role, said, agent, time=time)
