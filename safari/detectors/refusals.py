"""The writes that were refused and not yet made good."""

from collections import defaultdict, deque

from safari.detectors.detector import CallResult

_Key = tuple[str, str]  # a tool and its target


class OpenRefusals:
    """The latest for each tool and target. No operation goes through them all, as there may be thousands."""

    def __init__(self) -> None:
        self.latest: dict[_Key, CallResult] = {}
        self._places: dict[_Key, int] = {}  # the order of `latest`
        self._count = 0
        self._of_tool: dict[str, list[_Key]] = defaultdict(list)
        self._of_target: dict[str, list[_Key]] = defaultdict(list)
        self._recent: deque[tuple[int, _Key]] = deque()  # with their steps

    def add(self, tool: str, target: str, refusal: CallResult) -> None:
        key = tool, target
        if key not in self.latest:
            self._count += 1
            self._places[key] = self._count
            self._of_tool[tool].append(key)
            self._of_target[target].append(key)
        self.latest[key] = refusal
        self._recent.append((refusal.step.index, key))

    def close_tool(self, tool: str) -> None:
        for key in self._of_tool.pop(tool, ()):
            self.latest.pop(key, None)

    def close_target(self, target: str) -> None:
        for key in self._of_target.pop(target, ()):
            self.latest.pop(key, None)

    def since(self, step: int) -> list[CallResult]:
        """Those from this step on, the newest tool and target first. The step must never go back."""
        while self._recent and self._recent[0][0] < step:
            self._recent.popleft()
        keys = {key for _, key in self._recent if key in self.latest}
        return [self.latest[key] for key in sorted(keys, key=self._places.__getitem__, reverse=True)]
