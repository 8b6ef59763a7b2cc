"""Investigating one run: with a model through the tool loop, or else with the offline ranker."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from safari.errors import UsageError
from safari.investigation.asking import Complaint
from safari.investigation.investigator import InvestigationSettings, Investigator
from safari.investigation.result import Estimate, Investigation
from safari.readers.passing_runs import PassingRuns
from safari.signals.requests import requests_of, with_request
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun, Labels, Request, Run

if TYPE_CHECKING:  # the client and the loop are slow to import, and are not needed offline
    from safari.llm.client import Client

__all__ = ["InvestigationSettings", "choose_passing", "estimate", "investigate"]

_DEFAULTS = InvestigationSettings()


def choose_passing(runs: Iterator[LabelledRun], path: str) -> Run | PassingRuns:
    """What to compare with, of the runs read from `path`: the only one, or a passing one for each task."""
    first, second = next(runs), next(runs, None)
    if second is None:
        if not first.labels.may_have_passed:
            message = "--against takes a passing run, but run %s is labelled as failed"
            logging.getLogger("safari").warning(message, first.run.id)
        return first.run
    if not (passing := PassingRuns.among(chain([first, second], runs), path)):
        raise UsageError(f"{path} holds no passing run with a task to match: name one with --against-run ID")
    return passing


def investigate(
    run: Run,
    options: InvestigationSettings = _DEFAULTS,
    client: "Client | None" = None,
    labels: Labels | None = None,
) -> Investigation:
    """Of `labels`, the task's id keeps its own trials out of the examples. The rest needs `use_grader`."""
    if client is None or run.is_lost:
        run = _asked_about(run, options)
        result = Investigator(run, options, _labels_of(run, labels)).offline()
    else:
        from safari.investigation.model_investigator import ModelInvestigator
        from safari.investigation.side_calls import SideCalls

        calls = SideCalls(keeps_calls=options.transcript is not None)
        send = partial(calls.ask, client, "choose")
        run = _asked_about(run, options, lambda complaint: complaint.chosen_by(client, send))
        result = ModelInvestigator(run, options, _labels_of(run, labels), client, calls).with_model()
    if options.baseline is None or result.status != "attributed":
        return result
    return replace(result, is_new=result.cause not in options.baseline)


def estimate(
    run: Run, options: InvestigationSettings, client: "Client", labels: Labels | None = None
) -> Estimate:
    """Size up an investigation without calling the model."""
    from safari.investigation.model_investigator import ModelInvestigator
    from safari.investigation.side_calls import SideCalls

    run = _asked_about(run, options)
    return ModelInvestigator(run, options, _labels_of(run, labels), client, SideCalls()).estimate()


def _labels_of(run: Run, labels: Labels | None) -> Labels:
    """A session's outcome is its last request's."""
    return labels if labels and run.scope.stop == len(run.steps) else Labels()


def _asked_about(
    run: Run,
    options: InvestigationSettings,
    choose: Callable[[Complaint], Request | None] = Complaint.likeliest,
) -> Run:
    """The request of a session that `ask` is about, unless the user has named one."""
    if not options.ask or run.request or len(requests := requests_of(run)) < 2:
        return run
    chosen = choose(Complaint(RunView(run, options.mask), requests, options.ask))
    return with_request(run, chosen) if chosen else run
