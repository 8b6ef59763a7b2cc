"""What other installed packages add to safari, found through their entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

from safari.errors import SafariError


class PluginError(SafariError):
    """An installed plugin is broken. Going on without it would silently lose what it reads or finds."""

    kind = "usage"

    def __init__(self, plugin: str, problem: str) -> None:
        super().__init__(plugin, problem)

    def __str__(self) -> str:
        plugin, problem = self.args
        return f"the plugin {plugin} {problem}. Mend or uninstall it."


def load_plugins(group: str) -> dict[str, Any]:
    """Each object registered in the entry-point group, by a label that names it and its package.

    The order is that of the names, so that results do not depend on the order of installation.
    """
    plugins = {}
    for entry in sorted(entry_points(group=group), key=lambda entry: (entry.name, entry.value)):
        label = _label(entry)
        try:
            plugins[label] = entry.load()
        except Exception as error:
            raise PluginError(label, f"cannot be loaded: {type(error).__name__}: {error}") from error
    return plugins


def _label(entry: EntryPoint) -> str:
    package = entry.dist.name if entry.dist else entry.module
    return f"'{entry.name}' ({entry.value}, from the package {package})"
