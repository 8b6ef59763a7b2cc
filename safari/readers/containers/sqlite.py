"""The SQLite databases in which some tools keep their sessions. They are only read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from io import BufferedReader
from pathlib import Path

from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.formats.coding import opencode_stores
from safari.readers.formats.frameworks import google_adk
from safari.readers.formats.tracers import mlflow
from safari.readers.values import Json


def read_sqlite(source: Source) -> Iterator[Record]:
    try:
        with closing(_connect(source)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            tables = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
            for record in _records(database, tables, source):
                yield None, record
    except sqlite3.Error as error:
        raise source.error(
            f"the SQLite database cannot be read ({error}). Export its runs as JSON"
        ) from error


def _records(database: sqlite3.Connection, tables: set[str], source: Source) -> Iterator[Json]:
    """A database is known by its tables."""
    if tables >= google_adk.TABLES:
        return google_adk.read_database(database)
    if tables >= mlflow.TABLES:
        return mlflow.read_database(database)
    if tables >= opencode_stores.TABLES or tables >= opencode_stores.TABLES_2:
        return opencode_stores.read_database(database, source.options.run_id)
    raise source.not_a_log("this SQLite database is not one of Google ADK, MLflow or OpenCode")


def _connect(source: Source) -> sqlite3.Connection:
    is_plain_file = source.on_disk and isinstance(source.stream, BufferedReader)
    if is_plain_file:  # the newest rows may be in a `-wal` file beside it
        return sqlite3.connect(f"{Path(source.name).absolute().as_uri()}?mode=ro", uri=True)
    database, data = sqlite3.connect(":memory:"), bytearray(source.stream.read())
    data[18:20] = b"\1\1"  # a database in memory cannot be in WAL mode
    database.deserialize(data)
    return database
