"""An import path of release 0.1, kept for the programs that use it. Import these names from `safari`."""

from safari.toolbox.memory import Lookup, Memory, Note

__all__ = ["Lookup", "Memory", "Note"]
