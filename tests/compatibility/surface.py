"""The public surface as JSON, so that today's can be compared with a stored one."""

import asyncio
import inspect
import re
import sys
from enum import Enum
from importlib import import_module

_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_MAY_BE_LEFT_OUT = ("VAR_POSITIONAL", "VAR_KEYWORD")


def find(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def parameters(function):
    """Each as "name KIND", with " = default" if it has one. A default that is not plain shows as "..."."""
    described = []
    for one in inspect.signature(function).parameters.values():
        is_plain = one.default is None or isinstance(one.default, str | int | float) or one.default == ()
        default = "" if one.default is one.empty else f" = {one.default!r}" if is_plain else " = ..."
        described.append(f"{one.name} {one.kind.name}{default}")
    return described


def broken_calls(before, now):
    """Why a call that suited the parameters `before` might fail, or mean something else, `now`."""
    before, now = _parsed(before), _parsed(now)
    positions = [one for one in now if one[1] in _BY_POSITION]
    problems, matched = [], []
    for position, (name, kind, default) in enumerate(before):
        if kind in _BY_POSITION:
            found = positions[position : position + 1]
            found = [one for one in found if kind == "POSITIONAL_ONLY" or one[:2] == (name, kind)]
        else:
            kinds = (kind, "POSITIONAL_OR_KEYWORD") if kind == "KEYWORD_ONLY" else (kind,)
            found = [one for one in now if one[0] == name and one[1] in kinds]
        matched += found
        if not found:
            problems.append(f"{name} is gone or has moved")
        elif default and not (found[0][2] == default or (default == "..." and found[0][2])):
            problems.append(f"{name} has another default")
    added = [one for one in now if one not in matched and not one[2] and one[1] not in _MAY_BE_LEFT_OUT]
    return problems + [f"{name} is newly required" for name, _, _ in added]


def _parsed(described):
    return [re.fullmatch(r"(\w+) (\w+)(?: = )?(.*)", one).groups() for one in described]


def describe(thing):
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing)}
    if issubclass(thing, Enum):
        return {"facts": [f"member {one.name} = {one.value!r}" for one in thing]}
    own = [base for base in thing.__mro__ if base.__module__.startswith("safari")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    facts, methods = [], {}
    for name in sorted(name for name in names if not name.startswith("_")):
        if inspect.isroutine(member := getattr(thing, name, None)) and callable(member):
            methods[name] = parameters(member)
        else:
            facts.append(f"attribute {name}")
    if not issubclass(thing, Exception):
        facts += ["is a tuple"] if issubclass(thing, tuple) else []
        return {"parameters": parameters(thing), "facts": facts, "methods": methods}
    facts += [f"is a {base.__name__}" for base in thing.__mro__[1:-2]]
    facts += [f"exit code {int(thing.exit_code)}"] if hasattr(thing, "exit_code") else []
    return {"facts": facts, "methods": methods}


def command_line(help_text):
    """A command's arguments, in order, and its flags. A flag that takes a value ends in "="."""
    usage = help_text.partition("\n\n")[0].partition("[OPTIONS]")[2]
    flags = []
    for entry in re.findall(r"^  (-.*(?:\n   +.*)*)", help_text, re.MULTILINE):
        spelling = re.split(r"\s{2,}", entry)[0]
        words = re.split(r"[,/]? (?:/ )?", spelling)
        names = [word for word in words if word.startswith("-")]
        flags += [name + ("=" if len(names) < len(words) else "") for name in names]
        if choices := re.search(r"<(.*\|.*)>", spelling):
            flags += [f"{names[-1]}={choice}" for choice in choices[1].split("|")]
        notes = re.findall(r"(default|env var): ([^;\]]+)", " ".join(entry.split()))
        flags += [f"{names[-1]} has the {note} {value}" for note, value in notes]
    return {"arguments": usage.split(), "flags": flags}


def key_paths(schema, root=None, path="", within=()):
    """Every key of a JSON Schema, such as "faults[].step", and each listed value, as 'status="ok"'."""
    if not isinstance(schema, dict):
        return set()
    root, found = root or schema, set()
    if (reference := schema.get("$ref")) and reference not in within:
        target = root
        for part in reference.split("/")[1:]:
            target = target[part]
        found |= key_paths(target, root, path, (*within, reference))
    values = schema.get("enum", [schema["const"]] if "const" in schema else [])
    found |= {f'{path}="{value}"' for value in values if isinstance(value, str)}
    for name, inner in schema.get("properties", {}).items():
        key = f"{path}.{name}".lstrip(".")
        found |= {key} | key_paths(inner, root, key, within)
    nested = [(inner, path) for word in ("allOf", "anyOf", "oneOf") for inner in schema.get(word, ())]
    nested += [(schema.get("then"), path), (schema.get("else"), path)]
    nested += [(inner, f"{path}[]") for inner in (schema.get("items"), *schema.get("prefixItems", ()))]
    nested += [(schema.get("additionalProperties"), f"{path}.*")]
    return found.union(*(key_paths(inner, root, place, within) for inner, place in nested))


def mcp_tools(mcp, folder):
    """Each tool's arguments, as the real server lists them."""
    server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "safari", "mcp", str(folder)])

    async def listed():
        async with mcp.Client(server) as client:
            return (await client.list_tools()).tools

    return {
        tool.name: {
            "arguments": sorted(key_paths(tool.input_schema)),
            "required": tool.input_schema.get("required", []),
        }
        for tool in asyncio.run(listed())
    }
