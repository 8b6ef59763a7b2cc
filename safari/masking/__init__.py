"""Hiding keys, tokens and passwords in text on its way out."""

from safari.masking.mask import DEFAULT_MASK, NO_MASK, Mask
from safari.masking.scanning import scans_shared

__all__ = ["DEFAULT_MASK", "NO_MASK", "Mask", "scans_shared"]
