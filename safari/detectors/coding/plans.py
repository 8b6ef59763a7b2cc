"""The list of things to do that an agent keeps with a tool, in whichever client's form."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from safari.detectors.detector import CallResult, Listener, RunSoFar
from safari.signals.actions import name_words
from safari.trajectory import ToolCall

TASK_TOOLS = ("TaskCreate", "TaskUpdate")
_LIST_KEYS = ("todos", "plan", "task_list", "todoList")
_TEXT_KEYS = ("content", "step", "description", "title")
_PLANNING_WORDS = frozenset({"todo", "todos", "todowrite", "plan", "task"})
_NOT_BEGUN = ("pending", "todo", "not-started")
_BEGUN = ("in_progress", "in-progress")
_CREATED = re.compile(r"Task #(\w+) created")


@dataclass(frozen=True, slots=True)
class PlanItem:
    text: str
    status: str
    step: int  # where its text is written

    @property
    def is_waiting(self) -> bool:
        return self.status in _NOT_BEGUN

    @property
    def is_open(self) -> bool:
        return self.is_waiting or self.status in _BEGUN


@dataclass(slots=True)
class Plan:
    items: dict[str, PlanItem] = field(default_factory=dict)  # by id
    updated_at: int = 0


class Plans(Listener):
    """Each agent's latest plan: `log.shared(Plans).of_agent`. A tool sets it whole, or item by item."""

    def __init__(self, log: RunSoFar) -> None:
        super().__init__(log)
        self.of_agent: dict[str, Plan] = {}
        self._task_list = Plan()  # Claude Code's, which all its agents share

    def on_result(self, result: CallResult) -> None:
        call, at = result.action and result.action.call, result.call_step
        if not call or at is None or result.error or not isinstance(call.arguments, dict):
            return
        agent, fields, tasks = self.log.steps[at].agent, call.arguments, self._task_list
        if call.name == "TaskCreate" and (created := _CREATED.match(result.head(40))):
            tasks.items[created[1]] = PlanItem(str(fields.get("subject", "")), "pending", at)
            self.of_agent[agent], tasks.updated_at = tasks, at
        elif call.name == "TaskUpdate" and (key := str(fields.get("taskId"))) in tasks.items:
            tasks.items[key] = replace(
                tasks.items[key], status=str(fields.get("status", tasks.items[key].status))
            )
            tasks.updated_at = at
        elif (listed := _whole_list(call)) is not None:
            items = {
                str(number): _item(each, at) for number, each in enumerate(listed) if isinstance(each, dict)
            }
            self.of_agent[agent] = Plan(items, at)


def _whole_list(call: ToolCall) -> list[Any] | None:
    items = next((call.arguments[key] for key in _LIST_KEYS if key in call.arguments), None)
    is_plan = isinstance(items, list) and not _PLANNING_WORDS.isdisjoint(name_words(call.name))
    return items if is_plan else None


def _item(fields: dict[str, Any], step: int) -> PlanItem:
    text = next((fields[key] for key in _TEXT_KEYS if fields.get(key)), "")
    return PlanItem(str(text), str(fields.get("status")), step)
