"""An invented office: its staff, its rooms, and the ledger of bookings. Each job has a ledger of its own."""

import json
import os
from pathlib import Path

STAFF = {
    "Ines Varga": {"site": "north", "team": "Design", "cost_centre": "CC-4410"},
    "Tomas Okoro": {"site": "south", "team": "Sales", "cost_centre": "CC-2750"},
    "Lena Brandt": {"site": "east", "team": "Legal", "cost_centre": "CC-9031"},
    "Yusuf Adeyemi": {"site": "north", "team": "Support", "cost_centre": "CC-1186"},
    "Mei Sandoval": {"site": "south", "team": "Finance", "cost_centre": "CC-6524"},
    "Piotr Achterberg": {"site": "east", "team": "Research", "cost_centre": "CC-3307"},
    "Amara Lindqvist": {"site": "north", "team": "People", "cost_centre": "CC-7842"},
    "Davi Kowalczyk": {"site": "south", "team": "Platform", "cost_centre": "CC-5093"},
    "Noor Fairbairn": {"site": "east", "team": "Marketing", "cost_centre": "CC-8615"},
    "Emeka Rosales": {"site": "north", "team": "Security", "cost_centre": "CC-2268"},
}
# For each site: a room's name, its seats, whether its use is billed, and the minutes that it takes to set up.
_ROOMS = {
    "north": [("Alder", 4, False, 0), ("Birch", 8, True, 0), ("Cedar", 20, True, 15)],
    "south": [("Dune", 4, False, 0), ("Estuary", 10, True, 10), ("Fjord", 24, True, 20)],
    "east": [("Garnet", 6, True, 0), ("Hematite", 12, False, 15), ("Jasper", 30, True, 30)],
}
ROOMS = {
    name: {"site": site, "seats": seats, "billed": billed, "setup_minutes": setup}
    for site, rooms in _ROOMS.items()
    for name, seats, billed, setup in rooms
}


def ledger() -> Path:
    return Path(f".ledger-{os.environ['SAFARI_JOB']}")


def get_person(name: str) -> object:
    return {"name": name, **STAFF[name]} if name in STAFF else {"error": "nobody has that name"}


def list_rooms(site: str) -> object:
    rooms = [{"room": name, **room} for name, room in ROOMS.items() if room["site"] == site.lower()]
    return rooms or {"error": "the sites are north, south and east"}


def book_room(room: str, start: str, end: str, reference: str) -> object:
    if room not in ROOMS:
        return {"error": "no such room"}
    with ledger().open("a") as file:
        print(json.dumps({"room": room, "start": start, "end": end, "reference": reference}), file=file)
    return {"status": "booked"}
