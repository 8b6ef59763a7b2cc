"""Hiding keys, tokens and passwords in text on its way out. A mask has its secret's length.

`mask` hides what one text gives away. `for_run` also hides a value that only another part of the run names.
"""

from safari.masking.runs import for_run, has_secrets, masked_run, masker
from safari.masking.scanning import scans_shared
from safari.masking.texts import Mask, mask, mask_json

__all__ = ["Mask", "for_run", "has_secrets", "mask", "mask_json", "masked_run", "masker", "scans_shared"]
