"""A growing table with a row for each step. Most columns seldom change, so full blocks are packed."""

from array import array

import numpy as np
from numpy.typing import NDArray

_BLOCK = 4096  # rows

Column = NDArray[np.float32]
_Packed = tuple[Column, NDArray[np.uint16] | None]  # values, and how often each repeats


def _pack(column: Column) -> _Packed:
    bits = column.view(np.uint32)  # so that NaN equals NaN
    starts = np.flatnonzero(np.concatenate([[True], bits[1:] != bits[:-1]]))
    if len(starts) > len(column) / 2:
        return column.copy(), None
    return column[starts], np.diff(starts, append=len(column)).astype(np.uint16)


class Rows:
    def __init__(self, width: int) -> None:
        self._width = width
        self._blocks: list[list[_Packed]] = []
        self._open = array("f")

    def __len__(self) -> int:
        return len(self._blocks) * _BLOCK + len(self._open) // self._width

    def add(self, row: list[float]) -> None:
        if len(self._open) == _BLOCK * self._width:
            self._blocks.append([_pack(column) for column in self._unpacked().T])
            self._open = array("f")
        self._open.fromlist(row)

    def last(self) -> Column:
        return np.array(self._unpacked()[-1])

    def column(self, place: int) -> Column:
        packed = (block[place] for block in self._blocks)
        parts = [values if counts is None else values.repeat(counts) for values, counts in packed]
        return np.concatenate([*parts, self._unpacked()[:, place]])

    def _unpacked(self) -> Column:
        return np.frombuffer(self._open, dtype=np.float32).reshape(-1, self._width)
