"""Reading a run that does not fit the window: piece by piece, side by side, into the short-term memory."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from safari.errors import ProviderError
from safari.investigation.pieces import Piece, likeliest_first, pieces_of
from safari.investigation.side_calls import SideCalls
from safari.investigation.sweep_notes import (
    REMEMBER,
    Reading,
    as_memory,
    condensed,
    noted_in,
    reading_of,
    without_repeats,
)
from safari.llm.client import Client
from safari.llm.fence import fence, log_prompt
from safari.llm.messages import BudgetSpent, ContextOverflow, NoAccess, Request, UserTurn
from safari.loop.loop import progress
from safari.loop.window import side_call_room
from safari.resources import prompt
from safari.toolbox.memory import Memory
from safari.toolbox.opening import Opening
from safari.toolbox.view import widest_fit

T = TypeVar("T")
R = TypeVar("R")

_USUAL_REPLY = 200  # tokens
_LARGEST_PIECE, _LARGEST_BRIEF = 20_000, 2500  # tokens; in a longer piece, a reader misses more
# A run of up to two windows, and of so many tokens, costs little more if it is hardly folded.
_SHORT_RUN, _WIDE, _CHARACTERS_PER_TOKEN = 40_000, 4.0, 3.5
_SIDE_BY_SIDE = 8
_ATTEMPTS = 2
_MOST_SUSPECTS = 6  # in the memory
_WORDS_OF_A_SUMMARY = 80


@dataclass(frozen=True)
class Plan:
    chosen: Sequence[Piece] = ()  # the likeliest first
    left: Sequence[Piece] = ()
    tokens: int = 0  # of the calls for the chosen pieces
    tokens_left: int = 0


class Sweep:
    """`window` is for a provider that has proved smaller than the client's own figure."""

    def __init__(self, opening: Opening, client: Client, calls: SideCalls, window: int | None = None) -> None:
        self._opening, self._view, self._client, self._calls = opening, opening.view, client, calls
        self._blank = Request(prompt("investigate/sweep_system"), (), (REMEMBER,))
        room, self._reply = side_call_room(client, self._blank, window)
        self._brief_room = min(room // 4, _LARGEST_BRIEF)
        self._piece_room = min(room - self._brief_room, _LARGEST_PIECE)
        characters = sum(len(self._view.run.steps[step].text) for step in self._view.run.scope)
        is_short = characters < _CHARACTERS_PER_TOKEN * min(2 * (window or client.window), _SHORT_RUN)
        self._scale = _WIDE if is_short else 1.0
        self.failure: str | None = None  # why a piece was not read

    def plan(self, steps: Sequence[int], chances: Mapping[int, float], most_tokens: float) -> Plan:
        pieces = list(pieces_of(self._view, steps, self._piece_room, self._client.count, self._scale))
        if not pieces:
            return Plan()
        brief = self._client.count(self._brief(pieces[-1].steps[0]))
        overhead = self._client.size(self._blank) + brief + _USUAL_REPLY
        ordered, tokens, count = likeliest_first(self._view, pieces, chances), 0, 0
        while count < len(ordered) and tokens + ordered[count].tokens + overhead <= most_tokens:
            tokens += ordered[count].tokens + overhead
            count += 1
        left = ordered[count:]
        return Plan(ordered[:count], left, tokens, sum(piece.tokens + overhead for piece in left))

    def read(self, plan: Plan, fits: Callable[[str], bool]) -> Memory:
        """The notes on the chosen pieces, condensed until `fits` takes them."""
        readings, seen = [], set[int]()
        for number, results in enumerate(self._side_by_side(self._read_piece, plan.chosen), 1):
            progress.info("sweeping: piece %d of %d", number, len(plan.chosen))
            for piece, reading in results:
                readings.append(reading)
                seen.update(piece.steps)
        readings = without_repeats(sorted(readings, key=lambda reading: reading.first))
        while len(readings) > 1 and not fits(as_memory(readings, _MOST_SUSPECTS).render(sys.maxsize)):
            progress.info("condensing the notes on %d stretches", len(readings))
            readings = without_repeats(self._side_by_side(self._condense, list(self._groups(readings))))
        return replace(as_memory(readings, _MOST_SUSPECTS), partly_read=seen)

    def _side_by_side(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        with ThreadPool(min(_SIDE_BY_SIDE, len(items) or 1)) as pool:  # daemon threads: Ctrl-C stops them
            yield from pool.imap(work, items)

    def _read_piece(self, piece: Piece) -> list[tuple[Piece, Reading]]:
        """Nothing for a piece that failed. One that the provider finds too long is read in halves."""
        first, last = piece.steps[0], piece.steps[-1]
        text = log_prompt(
            "investigate/sweep_piece", brief=self._brief(first), steps=piece.steps, text=piece.text
        )
        try:
            reading = self._ask("sweep", self._blank, text, first, last)
        except ContextOverflow as overflow:
            if len(piece.steps) == 1 or piece.tokens < self._brief_room:
                self.failure = str(overflow)
                return []
            halves = pieces_of(self._view, piece.steps, piece.tokens // 2, self._client.count, self._scale)
            return [result for half in halves for result in self._read_piece(half)]
        return [(piece, reading)] if reading else []

    def _groups(self, readings: list[Reading]) -> Iterator[list[Reading]]:
        """Neighbours that fit one call. All but the last group hold at least two, so each round shrinks."""
        group: list[Reading] = []
        used = 0
        for reading in readings:
            size = self._client.count(str(reading)) + 1
            if len(group) > 1 and used + size > self._piece_room:
                yield group
                group, used = [], 0
            group.append(reading)
            used += size
        yield group

    def _condense(self, group: list[Reading]) -> Reading:
        if len(group) == 1:
            return group[0]
        blank = replace(self._blank, system=prompt("investigate/condense_system", words=_WORDS_OF_A_SUMMARY))
        notes = fence("\n".join(map(str, group)))
        text = f"{self._brief(group[0].first)}\n\nThe notes:\n{notes}"
        try:
            return condensed(group, self._ask("condense", blank, text, group[0].first, group[-1].last))
        except ContextOverflow:
            return condensed(group, None)

    def _brief(self, first: int) -> str:
        return widest_fit(partial(self._opening.brief, first=first), self._brief_room, self._client.count)[0]

    def _ask(self, purpose: str, blank: Request, text: str, first: int, last: int) -> Reading | None:
        request = replace(blank, messages=(UserTurn(text),), max_output_tokens=self._reply)
        for _ in range(_ATTEMPTS):
            try:
                reply = self._calls.ask(self._client, purpose, request, lambda reply: bool(noted_in(reply)))
            except NoAccess:
                raise
            except (BudgetSpent, ProviderError) as stop:  # the client has tried again where that can help
                self.failure = str(stop)
                return None
            if noted := noted_in(reply):
                return reading_of(self._view, first, last, noted)
        self.failure = "the model refused" if reply.stop == "refusal" else "the model did not call `remember`"
        return None
