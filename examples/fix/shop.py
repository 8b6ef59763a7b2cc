"""The shop's orders, and its ledger of refunds. Runs that go side by side each have a ledger of their own."""

import os
from pathlib import Path

_FINAL_SALE = ["boots", "tent", "jacket", "stove", "gloves", "paddle", "helmet", "rope"]
_FULL_PRICE = ["lamp", "map", "flask", "socks", "compass", "hammock", "poles", "mat", "kettle", "cap"]
ORDERS = {
    f"A-{101 + number}": {"item": item, "final_sale": item in _FINAL_SALE}
    for number, item in enumerate(sorted(_FINAL_SALE + _FULL_PRICE))
}


def ledger():
    return Path(f".ledger-{os.environ['SAFARI_JOB']}")
