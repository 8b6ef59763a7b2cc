"""What a step does to the world: its calls, or the code that it hands over to be run."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from safari.trajectory import Step, ToolCall


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"  # changes something outside the workspace: a booking, a payment, a message
    EDIT = "edit"  # changes a file
    TEST = "test"
    RUN = "run"  # other code, or a tool whose name does not say what it does
    NOTE = "note"  # thinking aloud or keeping a plan
    HANDOFF = "handoff"
    FINISH = "finish"


@dataclass(slots=True)
class Action:
    name: str  # the tool, or "code" for a fenced block
    effect: Effect
    target: str  # what it acts on: a file, a program, or else its first argument
    signature: int  # equal for the same tool with the same arguments; differs between processes
    is_code: bool = False  # its arguments are a program or a file's text, not data
    call: ToolCall | None = None


_VERBS = {
    Effect.FINISH: "final finish submit done terminate completion",
    Effect.HANDOFF: "transfer handoff escalate",
    Effect.NOTE: "think thought todo todos plan reflect",
    Effect.READ: "get read find search list lookup look fetch check view show query describe retrieve grep "
    "glob ls cat open browse visit inspect can count calculate compute download scroll status",
    Effect.EDIT: "edit editor patch replace",
    Effect.TEST: "pytest tests",
    Effect.WRITE: "write create update modify set delete remove cancel book send post put pay make refund "
    "return exchange add insert save enable disable toggle reset grant revoke resume suspend charge "
    "purchase issue approve deploy publish upload move rename close merge assign schedule apply change "
    "place record",
}
_EFFECT_OF_VERB = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CODE_KEYS = ("command", "cmd", "code", "script", "keystrokes")
_PATH_KEYS = ("file_path", "filePath", "path", "filename", "file", "notebook_path")
_READING_PROGRAM = re.compile(
    r"cat|ls|e?grep|rg|find|head|tail|nl|sed|awk|wc|pwd|tree|less|which|echo|diff|stat|file|view|open"
    r"|goto|cd|search_dir|search_file|find_file|scroll_down|scroll_up"
)
_READING_GIT = ("git diff", "git log", "git status", "git show", "git grep", "git blame")
_EDITING_PROGRAMS = frozenset(
    {"edit", "create", "insert", "str_replace", "apply_patch", "patch", "tee", "str_replace_editor"}
)
_PREAMBLE = re.compile(r"\s*(?:(?:cd|source|export) [^\n;&]{1,200}(?:&&|;|\n)\s*|[A-Z_]+=\S* +|sudo +){0,4}")
_TEST_COMMAND = re.compile(
    r"(?:^|[ /])(?:pytest|py\.test|unittest|tox|jest|vitest|rspec|ctest|phpunit|runtests?(?:\.\w+)?"
    r"|(?:go|cargo|npm|yarn|pnpm|make|mvn|gradlew?|dotnet|manage\.py|run) (?:test|check)|bin/test)(?:\s|$)"
    r"|^(?:python[\d.]*|node|bash) \S*test\S*"
)
_LINE_EDIT = re.compile(r"(?:edit|insert) \d")  # in whichever file is open
_REDIRECT = re.compile(r"(?<![\d&=-])>>? ?(?!/dev/)([\w./-]*[./][\w./-]+)")
_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[a-zA-Z]{1,5}(?![\w(./])")
_PATCHED_FILE = re.compile(r"(?:\*\*\* (?:Update|Add) File: |\+\+\+ b/)([^\s\\]+)")
_FENCE = re.compile(r"```(bash|sh|shell|python|py|python3|tool_code)[ \t]*\n|<code>")
_AGREEMENT = re.compile(
    r"(?<!not )(?<!n.t )\b(?:yes|yeah|yep|sure|ok|okay|alright|agreed?|confirm(?:ed)?|approved?|correct"
    r"|proceed|continue|go (?:ahead|with|for)|do it|let.s|sounds \w+|that works|(?:that|it)(?:.s| is) fine"
    # Or says what to do, in so many words.
    r"|(?:i|we)(?:.ll| will) (?:take|have|pay|use|keep)|(?:i|we)(?:.d like| would like| want)(?! to know)"
    r"|(?:please|just) (?:do|use|charge|cancel|book|change|update|upgrade|send|return|add|remove|make))\b",
    re.IGNORECASE,
)


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[:200].rpartition("__")[2])]


@lru_cache(maxsize=4096)
def effect_of_name(name: str) -> Effect:
    """By the first known verb in the name: `get_order`, `orders.cancel`, `mcp__crm__updateContact`."""
    words = name_words(name)
    effects = [_EFFECT_OF_VERB[word] for word in words if word in _EFFECT_OF_VERB]
    if Effect.NOTE in effects and (effects[0] is Effect.NOTE or len(words) <= 2):
        return Effect.NOTE
    if not effects or "stdin" in words:  # typing into a running program, or waiting for it
        return Effect.RUN
    if effects[:2] == [Effect.WRITE, Effect.EDIT]:  # apply_patch
        return Effect.EDIT
    if effects[0] is Effect.HANDOFF and not {"to", "human", "agent", "escalate", "handoff"} & set(words):
        return Effect.WRITE  # a transfer of money
    if effects[0] is Effect.FINISH and len(words) > 1 and words[0] == "submit" and "answer" not in words:
        return Effect.WRITE
    return effects[0]


def _classify_command(command: str) -> tuple[Effect, str]:
    preamble = _PREAMBLE.match(command)
    body = command[preamble.end() if preamble else 0 :]
    line = body[:300].partition("\n")[0]
    program = line.partition(" ")[0]
    if program in ("cat", "echo", "printf") and (redirect := _REDIRECT.search(line)):
        return Effect.EDIT, redirect[1]
    if program in _EDITING_PROGRAMS or line.startswith(("sed -i", "perl -pi", "git apply")):
        if _LINE_EDIT.match(line):
            return Effect.EDIT, ""
        patched = _PATCHED_FILE.search(body, 0, 400)
        return Effect.EDIT, patched[1] if patched else (_FILE.findall(body[-200:]) or [""])[-1]
    if _READING_PROGRAM.fullmatch(program) or line.startswith(_READING_GIT):
        return Effect.READ, program
    if ("test" in line or "check" in line or program in ("tox", "rspec")) and _TEST_COMMAND.search(line):
        return Effect.TEST, line
    return Effect.RUN, program


def _first_text(arguments: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if key in arguments:
            value = arguments[key]
            if isinstance(value, list) and value:  # ["bash", "-lc", "..."], or the words of a command
                return str(value[-1]) if value[0] in ("bash", "sh", "zsh") else " ".join(map(str, value))
            if isinstance(value, str):
                return value
    return None


def _of_call(call: ToolCall, signature: int) -> Action:
    effect, arguments = effect_of_name(call.name), call.arguments
    if isinstance(arguments, dict):
        command, path = _first_text(arguments, _CODE_KEYS), _first_text(arguments, _PATH_KEYS)
        first = next(iter(arguments.values()), "")
    else:
        command, path, first = arguments if isinstance(arguments, str) else None, None, arguments
    if path is not None and effect in (Effect.WRITE, Effect.EDIT):
        return Action(
            call.name, Effect.READ if command == "view" else Effect.EDIT, path, signature, True, call
        )
    if call.name == "insert" and isinstance(arguments, dict) and arguments.keys() <= {"text", "line"}:
        effect = Effect.EDIT
    if effect is Effect.EDIT:
        patched = _PATCHED_FILE.search(command or str(first), 0, 400)
        return Action(call.name, effect, patched[1] if patched else "", signature, True, call)
    if command is not None and (effect is Effect.RUN or command.startswith(f"{call.name} ")):
        effect, target = _classify_command(command)
        return Action(call.name, effect, target, signature, True, call)
    target = path or (str(first)[:200] if isinstance(first, str | int) else "")
    return Action(call.name, effect, target, signature, path is not None, call)


def actions_of(step: Step) -> tuple[Action, ...]:
    calls = step.tool_calls
    if calls:
        return tuple([_of_call(call, hash((call.name, _spelling(call.arguments)))) for call in calls])
    text = step.text
    if ("```" not in text and "<code>" not in text) or not (fence := _FENCE.search(text)):
        return ()
    end = text.find("```" if fence[1] else "</code>", fence.end())
    code = text[fence.end() : end if end >= 0 else None]
    effect, target = (
        _classify_command(code) if fence[1] in ("bash", "sh", "shell") else (Effect.RUN, "python")
    )
    if "final_answer(" in code:
        effect = Effect.FINISH
    return (Action("code", effect, target, hash(code), is_code=True),)


def _spelling(arguments: Any) -> Any:
    if not isinstance(arguments, dict):
        return str(arguments)
    # Shell tools take a description, which models reword each time.
    return frozenset([(key, str(value)) for key, value in arguments.items() if key != "description"])


def agrees(text: str) -> bool:
    """Whether a person's message gives the go-ahead."""
    return _AGREEMENT.search(text, 0, 1000) is not None
