"""The exact chance of passing, which a scan would find with endless tries at each step."""

from copy import copy

from model import Policy
from shop import Shop


class Chances:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._known: dict[object, float] = {}

    def along(self, errand: str, calls: list[tuple[str, str]]) -> list[float]:
        """With none of a run's calls kept, with one, and so on up to all."""
        shops = [Shop(errand)]
        for call in calls:
            shops.append(_after(shops[-1], *call))
        return [self.of(shop) for shop in shops]

    def of(self, shop: Shop) -> float:
        if shop.is_over or shop.basket != shop.meant[: len(shop.basket)]:
            return float(shop.has_passed)
        if (state := (*shop.meant[len(shop.basket) :], shop.aisle, shop.turns_left)) not in self._known:
            replies = self._policy.replies(shop.view(), shop.choices())
            self._known[state] = sum(
                reply.chance * self.of(_after(shop, reply.tool, reply.name)) for reply in replies
            )
        return self._known[state]


def _after(shop: Shop, tool: str, name: str) -> Shop:
    later = copy(shop)
    later.act(tool, name)
    return later
