"""Detectors for runs that edit files and run commands."""

from safari.detectors.coding.coding_run import CodingRun
from safari.detectors.detector import Detector

CODING_DETECTORS: tuple[type[Detector], ...] = (CodingRun,)
