"""The public surface as lists of words, so that today's can be compared with a stored one."""

import asyncio
import inspect
import re
import sys


def signature_of(function):
    """The arguments that may be given by position, in order; all keywords; and those that are required.

    A default that is a number, a switch or a word follows its keyword: "top=3".
    """
    parameters = inspect.signature(function).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    keywords = [one for one in named if one.kind != one.POSITIONAL_ONLY]
    takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters)
    return {
        "positional": [one.name for one in named if one.kind != one.KEYWORD_ONLY],
        "keywords": [one.name for one in keywords] + (["**"] if takes_any else []),
        "required": [one.name for one in named if one.default is one.empty],
        "defaults": [f"{one.name}={one.default}" for one in keywords if _is_plain(one.default)],
    }


def _is_plain(default):
    return isinstance(default, str | int | float) and default != ""


def broken_calls(before, now):
    """Why a call that suited the signature `before` might fail, or mean something else, `now`."""
    gone = (
        []
        if "**" in now["keywords"]
        else [name for name in before["keywords"] if name not in now["keywords"]]
    )
    problems = [f"{name} is gone" for name in gone]
    for place, name in enumerate(before["positional"]):
        in_its_place = now["positional"][place : place + 1]
        if not in_its_place or (name in before["keywords"] and in_its_place != [name]):
            problems.append(f"{name} has moved")
    already_given = {*before["required"], *now["positional"][: len(before["positional"])]}
    was_optional = set(before["keywords"]) - set(before["required"])
    for name in now["required"]:
        if name in was_optional or name not in already_given:
            problems.append(f"{name} is newly required")
    return problems + [default for default in before["defaults"] if default not in now["defaults"]]


def attributes_of(kind):
    return {*dir(kind), *(name for base in kind.__mro__ for name in inspect.get_annotations(base))}


def command_line(help_text):
    """How many arguments a command takes; its flags; and their defaults, as "--top=3".

    A flag that takes a value ends in "=". Its choices, and its variable in the environment, are listed too.
    """
    usage = help_text.partition("\n\n")[0].partition("[OPTIONS]")[2]
    flags, defaults = [], []
    for entry in re.findall(r"^  (-.*(?:\n   +.*)*)", help_text, re.MULTILINE):
        spelling = re.split(r"\s{2,}", entry)[0]
        words = re.split(r"[,/]? (?:/ )?", spelling)
        names = [word for word in words if word.startswith("-")]
        flags += [name + ("=" if len(names) < len(words) else "") for name in names]
        if choices := re.search(r"<(.*\|.*)>", spelling):
            flags += [f"{names[-1]}={choice}" for choice in choices[1].split("|")]
        notes = " ".join(entry.split())
        flags += [f"{names[-1]}=${name}" for name in re.findall(r"env var: (\w+)", notes)]
        defaults += [f"{names[0]}={value}" for value in re.findall(r"default: ([^;\]]+)", notes)]
    return {"arguments": len(usage.split()), "flags": flags, "defaults": defaults}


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


def keys_by_parent(schema):
    """The same without repeating each path: {"faults[]": ["step", "summary"]}."""
    grouped = {}
    for path in sorted(key_paths(schema)):
        parent, _, key = path.rpartition(".")
        grouped.setdefault(parent, []).append(key)
    return grouped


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
