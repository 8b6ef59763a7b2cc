"""Short runs of a shop's agent, and files of checks, for the tests of `pin` and `check`."""

import json

POLICY = "Refund an order only within 30 days of its delivery, and only to the card that paid for it."


def messages(*calls, policy=POLICY):
    """Each call is (tool, arguments, result). The first is at step 2, the next at step 4, and so on."""
    log = [{"role": "system", "content": policy}, {"role": "user", "content": "Please help."}]
    for number, (tool, arguments, result) in enumerate(calls):
        function = {"name": tool, "arguments": _as_text(arguments)}
        made = {"id": f"c{number}", "type": "function", "function": function}
        log.append({"role": "assistant", "content": None, "tool_calls": [made]})
        log.append({"role": "tool", "tool_call_id": f"c{number}", "content": _as_text(result)})
    return [*log, {"role": "assistant", "content": "Goodbye."}]


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def refund(order="K-1", *, given=None, policy=POLICY, **known):
    """A lookup at step 2 that returns `known`, and at step 4 a refund with `given`."""
    known = {"days_since_delivery": 3, "card": "visa-1", "total": 40} | known
    given = {"order": order, "to": known["card"], "amount": known["total"]} | (given or {})
    lookup = ("get_order", {"order": order}, {"order": order, **known})
    return messages(lookup, ("refund", given, {"refunded": True}), policy=policy)


def saved(path, log):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(log))
    return path


def checks_file(folder, *tables):
    text = "format_version = 1\n"
    for number, table in enumerate(tables, 1):
        keys = {"name": f"check {number}"} | table
        text += "\n[[check]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    (folder / "checks.toml").write_text(text)
    return folder / "checks.toml"
