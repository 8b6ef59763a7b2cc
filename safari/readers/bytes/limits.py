"""How much safari agrees to read. docs/formats.md states the same figures."""

MAX_BYTES = 4 * 2**30  # one file, packed or unpacked
MAX_NESTING = 500  # JSON to this depth is always read
ALWAYS_UNPACKED = 256 * 2**20
MAX_PACKING_RATIO = 200  # real logs pack by 5 to 50; applies only beyond ALWAYS_UNPACKED
MAX_DAMAGED_LINES = 10_000


def unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_BYTES, max(ALWAYS_UNPACKED, packed_bytes * MAX_PACKING_RATIO))


def megabytes(count: int) -> str:
    return f"{count / 2**20:,.0f} MB"
