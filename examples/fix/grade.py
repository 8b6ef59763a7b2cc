"""The task's order must be refunded, unless it was a final sale."""

import os
import sys

from shop import ORDERS, ledger

order = next(name for name, each in ORDERS.items() if each["item"] == os.environ["SAFARI_TASK_ID"])
if not ledger().exists():
    sys.exit("the agent did not finish")
refunds = ledger().read_text().split()
if ORDERS[order]["final_sale"] and refunds:
    sys.exit(f"{order} was a final sale, and was refunded")
if not ORDERS[order]["final_sale"] and refunds != [order]:
    sys.exit(f"{order} should have been refunded once")
