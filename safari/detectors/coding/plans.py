"""The list of things to do that an agent keeps with a tool, in whichever client's form."""

from dataclasses import dataclass
from typing import Any

from safari.signals.actions import name_words
from safari.trajectory import ToolCall

_LIST_KEYS = ("todos", "plan", "task_list", "todoList")
_TEXT_KEYS = ("content", "step", "description", "title")
_PLANNING_WORDS = frozenset({"todo", "todos", "todowrite", "plan", "task"})
_NOT_BEGUN = ("pending", "todo", "not-started")
_BEGUN = ("in_progress", "in-progress")


@dataclass(frozen=True, slots=True)
class PlanItem:
    text: str
    status: str

    @property
    def is_waiting(self) -> bool:
        return self.status in _NOT_BEGUN

    @property
    def is_open(self) -> bool:
        return self.is_waiting or self.status in _BEGUN


def plan_of(call: ToolCall) -> list[PlanItem] | None:
    """The whole plan, if the call sets it."""
    if not isinstance(call.arguments, dict):
        return None
    items = next((call.arguments[key] for key in _LIST_KEYS if key in call.arguments), None)
    if not isinstance(items, list) or _PLANNING_WORDS.isdisjoint(name_words(call.name)):
        return None
    return [_item(each) for each in items if isinstance(each, dict)]


def _item(fields: dict[str, Any]) -> PlanItem:
    text = next((fields[key] for key in _TEXT_KEYS if fields.get(key)), "")
    return PlanItem(str(text), str(fields.get("status")))
