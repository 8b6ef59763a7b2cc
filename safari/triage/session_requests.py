"""A session as many runs, one for each request. One that the user objected to counts as failed."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from safari.masking import Mask
from safari.results import RunInfo
from safari.signals.harness import is_from_person
from safari.signals.objections import Objection, objections_in
from safari.signals.requests import is_work, requests_of, with_request
from safari.trajectory import Labels, Request, Run, Step
from safari.triage.observing import Observed, observe, packed


@dataclass(frozen=True)
class RequestInfo(RunInfo):
    @property
    def name(self) -> str:
        """As `investigate` and `show` take it."""
        return f"{super().name} --request {self.request}"


@dataclass(frozen=True)
class ObservedRequest:
    info: RequestInfo
    observed: Observed
    identity: str | None  # the same in a session that was forked from this one; None if the log has no times


@dataclass(frozen=True)
class ObservedSession:
    requests: list[ObservedRequest]
    status: ClassVar[str] = "ok"
    warnings: ClassVar[tuple[str, ...]] = ()

    def to_json(self) -> dict[str, Any]:
        return {}


def observe_session(run: Run, mask: Mask, since: float | None) -> ObservedSession:
    observed, mask = [], mask.knowing(run)
    for request, objections in worked_requests(run):
        steps = run.steps[request.start : request.end + 1]
        times = [step.time for step in steps if step.time is not None]
        if since is not None and times and max(times) < since:
            continue
        part = _part_of(run, replace(request, text=mask(request.text)), objections)
        info = RunInfo.of(part)
        info = replace(RequestInfo(**vars(info)), steps=len(part.scope), passed=not objections)
        seen = observe(part, Labels(passed=not objections), mask)
        seen = replace(seen, run=packed(mask.run(part)))  # a secret may be known only from another request
        observed.append(ObservedRequest(info, seen, _identity(part) if times else None))
    return ObservedSession(observed)


def worked_requests(run: Run) -> Iterator[tuple[Request, list[Objection]]]:
    """The requests that the agent began on, each with the objections to its work."""
    objections = objections_in(run)
    for request in requests_of(run):
        if any(map(is_work, run.steps[request.start : request.end + 1])):
            yield request, [each for each in objections if request.start <= each.after <= request.end]


def _part_of(run: Run, request: Request, objections: list[Objection]) -> Run:
    """Its scope ends before the first objection, so that neither that nor what it set off is a cause.

    The steps keep their numbers. Of earlier ones, only the instructions stay.
    """
    end = max([request.end, *(objection.last_step for objection in objections)])
    steps = [*map(_if_it_instructs, run.steps[: request.start]), *run.steps[request.start : end + 1]]
    part = with_request(run, request)
    if objections:
        part = replace(part, request=replace(request, end=objections[0].after), stop_reason=None)
    has_earlier_work = any(map(is_work, run.steps[: request.start]))
    return replace(part, steps=steps, withdrawn=(), opens_midway=run.opens_midway or has_earlier_work)


def _if_it_instructs(step: Step) -> Step:
    is_system_prompt = step.role == "system" and step.index == 0
    if is_system_prompt or (is_from_person(step) and not step.results):
        return step
    return Step(step.index, "system", "system", "(part of an earlier request)")


def _identity(part: Run) -> str:
    steps = (part.steps[index] for index in part.scope)
    return hashlib.sha256(ascii([(step.time, step.text) for step in steps]).encode()).hexdigest()
