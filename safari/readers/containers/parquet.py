"""Parquet, in which data sets of runs are published. Each row is a record."""

import math
from collections.abc import Iterator
from datetime import date
from typing import Any

from safari.errors import UsageError, import_extra
from safari.readers.bytes import limits
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import NotALog, Source
from safari.readers.bytes.unpacking import size
from safari.readers.containers.cells import decoded_row

_ROWS_AT_ONCE = 64  # a row is often a whole run


def read_parquet(source: Source) -> Iterator[Record]:
    try:
        arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    except UsageError as error:  # a stray Parquet file does not stop the reading of a folder
        raise NotALog(source.describe(str(error))) from error
    most, unpacked = limits.unpacked_limit(size(source.stream)), 0
    try:
        for batch in parquet.ParquetFile(source.stream).iter_batches(_ROWS_AT_ONCE, use_threads=False):
            unpacked += batch.nbytes
            if unpacked > most:
                raise source.error(f"it unpacks to more than the limit of {limits.megabytes(most)}")
            for row in _in_microseconds(batch, arrow).to_pylist(maps_as_pydicts="lossy"):
                yield None, decoded_row({name: _as_json(cell) for name, cell in row.items()})
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise source.error(f"damaged or cut Parquet data ({str(error).strip()})") from error


def _in_microseconds(batch: Any, arrow: Any) -> Any:
    """pandas writes nanoseconds, which Python's datetime cannot hold."""
    fields = [
        field.with_type(arrow.timestamp("us")) if arrow.types.is_timestamp(field.type) else field
        for field in batch.schema
    ]
    return batch if fields == list(batch.schema) else batch.cast(arrow.schema(fields), safe=False)


def _as_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        # A column has one schema, so each message has the fields of all the others, as nulls.
        fields = {
            str(key): _as_json(item) for key, item in value.items() if item is not None or key == "content"
        }
        return _as_messages(fields) or fields
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None  # NaN is pandas' empty cell
    if isinstance(value, bytes):
        return "[binary]" if b"\0" in value[:512] else value.decode(errors="replace")
    return value.isoformat() if isinstance(value, date) else str(value)


def _as_messages(fields: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Hugging Face's `Sequence` keeps messages as `{"role": [...], "content": [...]}`."""
    speakers = fields.get("role") or fields.get("from")
    if not isinstance(speakers, list):
        return None
    if not all(isinstance(column, list) and len(column) == len(speakers) for column in fields.values()):
        return None
    return [_as_json(dict(zip(fields, cells, strict=True))) for cells in zip(*fields.values(), strict=True)]
