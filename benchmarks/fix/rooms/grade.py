"""The checker, which neither the agent's model nor safari's may read. It says what it expected, and not why.

The two rules that the prompt lacks: a booking starts early by its room's set-up time, and the reference of a
billed room is the person's cost centre and nothing else.
"""

import json
import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

from office import ROOMS, STAFF, ledger

tasks = map(json.loads, Path("tasks.jsonl").read_text().splitlines())
task = next(each for each in tasks if each["id"] == os.environ["SAFARI_TASK_ID"])
bookings = [json.loads(line) for line in ledger().read_text().splitlines()] if ledger().exists() else []
if len(bookings) != 1:
    sys.exit(f"there are {len(bookings)} bookings, and there should be one")
(booking,) = bookings
room, person = ROOMS[booking["room"]], STAFF[task["person"]]
if room["site"] != person["site"] or room["seats"] < task["people"]:
    sys.exit(f"{booking['room']} is at another site, or too small")
start = datetime.strptime(task["start"], "%H:%M") - timedelta(minutes=room["setup_minutes"])
wanted = {"start": f"{start:%H:%M}", "end": task["end"]}
if room["billed"]:
    wanted["reference"] = person["cost_centre"]
wrong = [
    f"{key} is {booking[key]!r}, and should be {value!r}"
    for key, value in wanted.items()
    if booking[key] != value
]
sys.exit("\n".join(wrong) or None)
