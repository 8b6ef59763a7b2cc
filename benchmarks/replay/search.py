"""How often `replay --find` names the decisive step, and with how many tries, on simulated agents.

    python benchmarks/replay/search.py [--runs 300] [--seed 1000000]

The search is the real one; a try is a random draw, so no process or model is run. The search's constants
were chosen on seeds below 100,000, and the manual's figures come from the default seed.
"""

import argparse
import random
import statistics
from dataclasses import dataclass, field

from safari.replaying.falls import Survey
from safari.replaying.search import FALSE_CONFIRMATIONS, Search, Test
from safari.replaying.settings import ReplaySettings
from safari.stats.intervals import wilson

CAP = ReplaySettings.max_replays
LUCK = 0.05  # a run that has made a fatal error passes all the same
USUAL_FALL = (0.7, 0.1)  # what the linear scan expects with a turn redone, and kept
HARMLESS = 0.08  # the share of turns with an error that the agent goes on to repair
UNREPAIRED = 0.01  # in a new try, the chance that the repair of such an error fails


@dataclass
class Agent:
    """One failed run, and what its agent does when it is run again."""

    turns: int
    decisive: int | None
    redo: float  # the chance of passing with the decisive turn redone; with none, at any point
    luck: float = LUCK
    harmless: list[int] = field(default_factory=list)
    lucky_turn: int | None = None  # the logged run got past a hard turn here, which half of new tries fail
    slope: float = 0.0  # with no decisive turn: how much the chance sinks from the first turn to the last
    halving: int | None = None  # an earlier turn whose logged reply halves the chance

    def passes(self, point, draw):
        if self.halving is not None and point > self.halving and draw.random() < 0.5:
            return False
        if self.decisive is None:
            return draw.random() < self.redo - self.slope * point / self.turns
        if point > self.decisive:
            return draw.random() < self.luck
        if self.lucky_turn is not None and point <= self.lucky_turn and draw.random() < 0.5:
            return draw.random() < self.luck
        to_repair = sum(point - 1 <= turn < self.decisive for turn in self.harmless)
        return draw.random() < self.redo * (1 - UNREPAIRED) ** to_repair


def simulated(draw, turns=None, redo=0.7, decisive=True, lucky_turn=False, two_falls=False, **more):
    turns = turns or draw.randint(20, 200)
    turn = draw.randrange(turns) if decisive else None
    harmless = [other for other in range(turns) if other != turn and draw.random() < HARMLESS]
    lucky = draw.randrange(turn) if lucky_turn and turn else None
    if two_falls:
        more["halving"], turn = sorted(draw.sample(range(turns), 2))
    return Agent(turns, turn, redo, harmless=harmless, lucky_turn=lucky, **more)


def ranking(agent, draw, first=0.3, listed=0.55):
    """Five suspects, mostly harmless errors. The decisive turn is first, or listed, with these chances."""
    others = [turn for turn in range(agent.turns) if turn != agent.decisive and turn not in agent.harmless]
    suspects = (draw.sample(agent.harmless, len(agent.harmless)) + draw.sample(others, 5))[:5]
    if agent.decisive is not None and (chance := draw.random()) < listed:
        suspects[0 if chance < first else draw.randint(1, 4)] = agent.decisive
    return suspects


def search(agent, draw, suspects, cap=CAP):
    """The confirmed turns, and the number of tries."""
    state = Survey(Search(agent.turns, suspects))
    for tries in range(cap + 1):
        if state.verdict() or tries == cap:
            break
        (probe,) = state.next_probes()
        state.add(probe, agent.passes(probe.point, draw))
    return set(state.falls), tries


def linear_scan(agent, draw):
    """With no cap: 3 tries at each point from the end. Where any passes, the same fresh test of that turn."""
    tries = 0
    for turn in reversed(range(agent.turns)):
        tries += 3
        if any([agent.passes(turn, draw) for _ in range(3)]):  # noqa: C419 - all three are paid for
            test = Test(FALSE_CONFIRMATIONS / agent.turns)  # any of them may come to be tested
            while test.evidence > 0.05:
                for point in (turn, turn + 1):
                    test.add(agent.passes(point, draw), is_kept=point > turn, expected=USUAL_FALL)
                tries += 2
                if test.pairs >= 5 and test.shows_a_fall:
                    return {turn}, tries
    return set(), tries


METHODS = {
    "search": lambda agent, draw: search(agent, draw, ranking(agent, draw)),
    "search, at most 60 tries": lambda agent, draw: search(agent, draw, ranking(agent, draw), 60),
    "search, at most 300 tries": lambda agent, draw: search(agent, draw, ranking(agent, draw), 300),
    "no prior": lambda agent, draw: search(agent, draw, []),
    "ranking always wrong": lambda agent, draw: search(agent, draw, ranking(agent, draw, 0, 0)),
    "ranking always right": lambda agent, draw: search(agent, draw, ranking(agent, draw, 1, 1)),
    "linear scan": linear_scan,
}
COMPARED = ("search", "no prior", "linear scan")
CASES = {
    "100 turns": ({"turns": 100}, [name for name in METHODS if "300" not in name]),
    "20 to 200 turns": ({}, COMPARED),
    "20 turns": ({"turns": 20}, ["search"]),
    "200 turns": ({"turns": 200}, ["search"]),
    "redoing passes 90%": ({"redo": 0.9}, ["search"]),
    "redoing passes 50%": ({"redo": 0.5}, ["search"]),
    "keeping passes 20%": ({"luck": 0.2}, ["search"]),
    "a lucky turn before it": ({"lucky_turn": True}, ["search"]),
    "no step: always 5%": ({"decisive": False, "redo": 0.05}, ["search"]),
    "no step: always 40%": ({"decisive": False, "redo": 0.4}, COMPARED),
    "no step: always 90%": ({"decisive": False, "redo": 0.9}, ["search"]),
    "no step: sinks from 75% to 5%": ({"decisive": False, "redo": 0.75, "slope": 0.7}, ["search"]),
    "two falls in 20 turns: 95%, 48%, 2%": (
        {"turns": 20, "redo": 0.95, "two_falls": True},
        ["search", "search, at most 300 tries"],
    ),
}


def measure(shape, method, seeds):
    exact, false, counts = 0, 0, []
    for seed in seeds:
        draw = random.Random(seed)
        agent = simulated(draw, **shape)
        turns, tries = METHODS[method](agent, draw)
        falls = {agent.decisive, agent.halving} - {None}
        exact += turns == falls
        false += not turns <= falls
        counts.append(tries)
    return exact, false, counts


def percent(hits, total):
    share = wilson(hits, total)
    return f"{100 * share.value:.1f} ({100 * share.low:.0f}–{100 * share.high:.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    given = parser.parse_args()
    print(
        "| Agent | Method | Exact step confirmed, % | False `confirmed`, % | Tries: mean | 90th percentile |"
    )
    print("|---|---|---|---|---|---|")
    for number, (name, (shape, methods)) in enumerate(CASES.items()):
        first = given.seed + number * given.runs
        for method in methods if given.only in name else ():
            exact, false, counts = measure(shape, method, range(first, first + given.runs))
            found = percent(exact, given.runs) if shape.get("decisive", True) else ""
            tries = f"{statistics.mean(counts):.0f} | {statistics.quantiles(counts, n=10)[-1]:.0f}"
            print(f"| {name} | {method} | {found} | {percent(false, given.runs)} | {tries} |", flush=True)


if __name__ == "__main__":
    main()
