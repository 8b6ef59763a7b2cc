"""The commands in a shell script. Text in a heredoc, a quoted argument or a comment is no command."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_LONGEST_SCRIPT = 200_000
_SHELLS = frozenset({"bash", "sh", "zsh"})
_WRAPPERS = frozenset({"sudo", "env", "time", "command", "nohup", "timeout", "npx"})
_WRAPPER_ARGUMENT = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?")
_PLAINLY_QUOTED = re.compile(r'"[^"\\]*"')  # needs no shlex, which is slow
_NOT_RUN = frozenset({"function_definition", "heredoc_body", "comment", "command"})


@dataclass(slots=True)
class Command:
    program: str
    arguments: list[str]
    source: str  # as it was typed, without redirections
    stdin: str | None = None  # a heredoc, or what `echo` pipes in
    output: str | None = None  # the file that standard output goes to
    appends: bool = False
    is_conditional: bool = False  # after `||` or inside an `if`, so that it may not have run

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not word.startswith("-")]

    def has_flag(self, letters: str, *names: str) -> bool:
        """Whether any of these is given: `has_flag("f", "--force")` holds for `-rf`."""
        return any(
            word in names or (word[:1] == "-" and word[1:2] != "-" and not set(letters).isdisjoint(word[1:]))
            for word in self.arguments
        )

    def printed(self) -> str | None:
        """What `echo`, `printf`, or `cat` with a heredoc, writes."""
        if self.program in ("echo", "printf"):
            return " ".join(self.operands).replace("\\n", "\n")
        return self.stdin if self.program == "tee" or (self.program == "cat" and not self.operands) else None


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def commands_in(script: str, depth: int = 0) -> list[Command]:
    """In the order written. A script that does not parse has none."""
    if len(script) > _LONGEST_SCRIPT or depth > 2:
        return []
    root = _parser().parse(script.encode(errors="replace")).root_node
    if root.has_error:
        return []
    commands: list[Command] = []
    waiting = [(root, False)]
    ends: dict[int, Command] = {}  # each command by where it ends
    while waiting:
        node, is_conditional = waiting.pop()
        kind = node.type
        if kind == "command" and (command := _command(node)):
            command.is_conditional = is_conditional
            if commands and _is_piped_into(node):
                command.stdin = commands[-1].printed()
            if command.program in _SHELLS and command.has_flag("c") and command.operands:
                commands += commands_in(command.operands[0], depth + 1)
            else:
                commands.append(ends.setdefault(node.end_byte, command))
        elif kind.endswith("_redirect") and (owner := _owner(node, ends)):
            _redirect(owner, node)
        if kind not in _NOT_RUN:
            branches = kind in ("if_statement", "case_statement")
            children = node.children
            for at in range(len(children) - 1, -1, -1):
                follows_or = at > 0 and children[at - 1].type == "||"
                waiting.append((children[at], is_conditional or branches or follows_or))
    return commands


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _word(node: "Node") -> str:
    text = _text(node)
    if node.type == "raw_string" or (node.type == "string" and _PLAINLY_QUOTED.fullmatch(text)):
        return text[1:-1]
    if node.type in ("string", "concatenation"):
        try:
            return " ".join(shlex.split(text))
        except ValueError:
            return text
    return text


def _command(node: "Node") -> Command | None:
    name = node.child_by_field_name("name")
    words = [_word(each) for each in (name, *node.children_by_field_name("argument")) if each]
    while words and words[0] in _WRAPPERS:
        del words[0]
        while words and _WRAPPER_ARGUMENT.fullmatch(words[0]):
            del words[0]
    if not words:
        return None
    command = Command(words[0].rpartition("/")[2], words[1:], _text(node))
    for redirect in node.children_by_field_name("redirect"):
        _redirect(command, redirect)
    return command


def _is_piped_into(node: "Node") -> bool:
    parent = node.parent
    return parent is not None and parent.type == "pipeline" and parent.start_byte < node.start_byte


def _owner(redirect: "Node", ends: dict[int, Command]) -> Command | None:
    """The grammar hangs the redirection in `cd a && cat > b` on the whole list; it is the last command's."""
    statement = redirect.parent
    if statement and statement.type == "heredoc_redirect":
        statement = statement.parent
    body = statement.child_by_field_name("body") if statement else None
    return ends.get(body.end_byte) if body else None


def _redirect(command: Command, node: "Node") -> None:
    if node.type == "heredoc_redirect":
        command.stdin = next((_text(each) for each in node.children if each.type == "heredoc_body"), "")
    elif node.type == "herestring_redirect":
        command.stdin = _word(node.children[-1])
    elif node.children[0].type in (">", ">>") and (target := node.child_by_field_name("destination")):
        command.output, command.appends = _word(target), node.children[0].type == ">>"


def git_command(command: Command) -> Command | None:
    """`git -C app reset --hard` as the program `reset` with its own arguments."""
    if command.program != "git":
        return None
    words = command.arguments
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in ("-C", "-c") else 1 :]
    return Command(words[0], words[1:], command.source, command.stdin) if words else None
