"""Log files in, runs out."""

from safari.readers.bytes.source import NotALog, ReadOptions
from safari.readers.folders import LogFile, find_files
from safari.readers.loading import load, read_bytes, read_file, read_paths, readable_runs
from safari.readers.reading import entries_in

__all__ = [
    "LogFile",
    "NotALog",
    "ReadOptions",
    "entries_in",
    "find_files",
    "load",
    "read_bytes",
    "read_file",
    "read_paths",
    "readable_runs",
]
