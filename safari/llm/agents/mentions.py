"""Keeping a log from naming files. Some clients act on a sign in a prompt, with no tool and no setting."""

import re
from dataclasses import dataclass

from safari.resources import prompt

_TO_FULL_WIDTH = 0xFEE0  # from an ASCII sign to its wide look-alike


@dataclass(frozen=True)
class Mention:
    sign: str
    before: str  # a pattern for the character that makes the sign a mention

    @property
    def look_alike(self) -> str:
        return chr(ord(self.sign) + _TO_FULL_WIDTH)

    def defused(self, text: str) -> str:
        safe, changes = re.subn(f"{re.escape(self.sign)}(?={self.before})", self.look_alike, text)
        return f"{prompt('agents/look_alike', sign=self.look_alike)}\n\n{safe}" if changes else text

    def restored(self, reply: str) -> str:
        """So that its quotes are the log's own text. In JSON, the look-alike may be escaped."""
        return re.sub(rf"{self.look_alike}|\\u(?i:{ord(self.look_alike):x})", self.sign, reply)
