"""The formats that other packages register in the entry-point group `safari.formats`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from safari.errors import SafariError
from safari.plugins import PluginError, load_plugins
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.format import Format
from safari.readers.values import Json
from safari.trajectory import Entry

GROUP = "safari.formats"


@cache
def installed_formats() -> dict[str, Format]:
    """By name."""
    formats: dict[str, Format] = {}
    for label, plugin in load_plugins(GROUP).items():
        if not isinstance(plugin, Format):
            raise PluginError(label, "is not a Format, such as a safari.formats.DocumentFormat")
        if plugin.name in formats:
            raise PluginError(label, f"has the name {plugin.name!r}, which another installed format has")
        formats[plugin.name] = _Installed(plugin, label)
    return formats


class _Installed:
    """A package's format, whose exceptions are blamed on that package."""

    def __init__(self, plugin: Format, label: str) -> None:
        self._plugin, self._label = plugin, label
        self.name, self.has_whole_runs, self.reads_lists = (
            plugin.name,
            plugin.has_whole_runs,
            plugin.reads_lists,
        )

    def recognises(self, record: Json) -> bool:
        with self._blamed("a record"):
            return self._plugin.recognises(record)

    def may_be_own(self, record: Json) -> bool:
        with self._blamed("a record"):
            return self._plugin.may_be_own(record)

    def read(self, records: Iterator[Record], source: Source) -> Iterator[Entry]:
        with self._blamed(source.name):
            for entry in self._plugin.read(records, source):
                if not isinstance(entry, Entry):
                    raise TypeError(f"it gave a {type(entry).__name__}, and not a LabelledRun")
                yield entry

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        try:
            yield
        except (SafariError, MemoryError, RecursionError):
            raise
        except Exception as error:
            raise PluginError(self._label, f"failed on {what}: {type(error).__name__}: {error}") from error
