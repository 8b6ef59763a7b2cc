"""A shop's tool-use task: turn a customer's request into one call. Seeded, and short enough for a CPU.

Of each tool's eight wordings, the first four are for training and the last four are held out.
"""

import random
import re
from dataclasses import dataclass

SYSTEM = "Reply with one call: track, cancel, refund, ship, stock or buy."
EXAMPLE = ("Refund $5 on order 12.", "refund(12, 5)")
ITEMS = "lamps kettles rugs mugs chairs towels pens plates clocks boots candles spoons".split()  # noqa: SIM905
CITIES = "Paris Lima Oslo Cairo Tokyo Dublin Rome Delhi Sydney Berlin Madrid Boston".split()  # noqa: SIM905
WORDINGS = {
    "track({order})": (
        "Track order {order}.",
        "Where is order {order}?",
        "Has order {order} arrived yet?",
        "I want to track my order {order}.",
        "Can you track parcel {order} for me?",
        "When will order {order} get here?",
        "Order {order} is late. Find it.",
        "Give me tracking for {order}.",
    ),
    "cancel({order})": (
        "Cancel order {order}.",
        "I no longer want order {order}.",
        "Please stop order {order}.",
        "I'd like to cancel my order {order}.",
        "Order {order} was a mistake, cancel it.",
        "Call off order {order}.",
        "Can I get {order} cancelled?",
        "Drop order {order}, I changed my mind.",
    ),
    "refund({order}, {amount})": (
        "Refund ${amount} on order {order}.",
        "Order {order} needs a refund of ${amount}.",
        "Give me ${amount} back for order {order}.",
        "For order {order}, pay me back ${amount}.",
        "I want a ${amount} refund for order {order}.",
        "Order {order} came broken. Refund ${amount}.",
        "You owe me ${amount} on order {order}.",
        "On order {order} I was overcharged by ${amount}.",
    ),
    'ship({order}, "{city}")': (
        "Ship order {order} to {city}.",
        "Send order {order} to {city}.",
        "I moved to {city}, so ship order {order} there.",
        "Order {order} should go to {city}.",
        "Can you ship {order} to {city} instead?",
        "Deliver order {order} to {city}.",
        "I am in {city} now. Send order {order} here.",
        "The new address for order {order} is in {city}.",
    ),
    'stock("{item}")': (
        "Do you have {item}?",
        "Are {item} in stock?",
        "Check the stock of {item}.",
        "Any {item} left?",
        "Do you still sell {item}?",
        "How many {item} are in stock?",
        "Are the {item} sold out?",
        "Tell me if {item} are available.",
    ),
    'buy("{item}", {count})': (
        "Buy {count} {item}.",
        "I want to buy {count} {item}.",
        "I'll take {count} {item}.",
        "Get me {item}, {count} of them.",
        "Can I buy {count} of your {item}?",
        "I'd like to purchase {count} {item}.",
        "Add {count} {item} to my basket.",
        "I need {item}. Sell me {count}.",
    ),
}


@dataclass(frozen=True)
class Case:
    wording: str
    request: str
    call: str

    @property
    def prompt(self):
        said = zip(("system", "user", "assistant", "user"), (SYSTEM, *EXAMPLE, self.request), strict=True)
        return [{"role": role, "content": content} for role, content in said]

    def is_right(self, answer):
        return parse(answer) == parse(self.call)


def parse(answer):
    """The tool and its values, or None if the answer is anything but one call. Quotes and case are free."""
    if not (call := re.fullmatch(r"(\w+)\(([^()]*)\)\.?", answer.strip())):
        return None
    return call[1].lower(), [value.strip(" \"'").lower() for value in call[2].split(",")]


def _cases(wordings, each, seed):
    rng, cases = random.Random(seed), []
    for call, all_wordings in WORDINGS.items():
        for wording in all_wordings[wordings]:
            for item, city in zip(rng.sample(ITEMS, each), rng.sample(CITIES, each), strict=True):
                numbers = {"order": rng.randint(100, 999), "amount": rng.randint(6, 99)}
                values = numbers | {"count": rng.randint(2, 9), "item": item, "city": city}
                cases.append(Case(wording, wording.format(**values), call.format(**values)))
    rng.shuffle(cases)
    return cases


TRAINING = _cases(slice(4), each=2, seed=1)
HELD_OUT = _cases(slice(4, 8), each=2, seed=2)
