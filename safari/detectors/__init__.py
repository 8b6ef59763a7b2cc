"""Findings with no model. The names here are public: a package builds its own detector from them."""

from safari.answers.faults import Category
from safari.detectors.detector import CallResult, Detector, RunSoFar, call_mark
from safari.detectors.finding import Detection
from safari.detectors.kind import FindingKind
from safari.signals.tracker import StepSignals

__all__ = [
    "CallResult",
    "Category",
    "Detection",
    "Detector",
    "FindingKind",
    "RunSoFar",
    "StepSignals",
    "call_mark",
]
