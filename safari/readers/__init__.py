"""Log files in, runs out."""

from safari.readers.bytes.source import NotALog, ReadOptions
from safari.readers.folders import LogFile, find_files
from safari.readers.reading import load, read_bytes, read_file, read_paths

__all__ = [
    "LogFile",
    "NotALog",
    "ReadOptions",
    "find_files",
    "load",
    "read_bytes",
    "read_file",
    "read_paths",
]
