"""Detectors for runs that edit files and run commands."""

from safari.detectors.detector import Detector

CODING_DETECTORS: tuple[type[Detector], ...] = ()
