"""The agent's world: five shops, and errands in them. A customer describes things, and never names them."""

# Shop, aisle, thing, and how a customer describes it.
SHOPS = {
    "grocer": {
        "fruit": {
            "banana": "a long yellow fruit",
            "lemon": "a sour citrus",
            "grapes": "what wine is made of",
        },
        "bakery": {"bread": "a loaf for toast", "cake": "a birthday dessert", "cookies": "sweet biscuits"},
        "dairy": {"milk": "a drink from cows", "cheese": "some cheddar", "butter": "a fat to spread"},
        "drinks": {"coffee": "an espresso", "beer": "a pint of lager", "tea": "a cup of Earl Grey"},
    },
    "store": {
        "kitchen": {"knife": "a blade to slice onions", "pan": "something to fry in", "cup": "a mug"},
        "bathroom": {"soap": "a bar to wash with", "towel": "a cloth to dry off", "comb": "a hair brush"},
        "garden": {
            "shovel": "a tool for digging",
            "hose": "a tube to water plants",
            "seeds": "what I can sow",
        },
        "office": {"pen": "something to write with", "paper": "sheets to print on", "glue": "an adhesive"},
    },
    "market": {
        "birds": {"parrot": "a pet that talks", "hen": "a bird that lays eggs", "owl": "a hooting hunter"},
        "fish": {"shark": "a sea predator", "salmon": "a pink fish", "eel": "a snake-like swimmer"},
        "farm": {"cow": "an animal that moos", "sheep": "an animal with wool", "horse": "a pony to ride"},
        "flowers": {
            "rose": "a red bloom with thorns",
            "tulip": "a Dutch bulb",
            "daisy": "a small white flower",
        },
    },
    "mall": {
        "clothes": {"coat": "a warm jacket", "hat": "something for my head", "boots": "winter footwear"},
        "music": {"piano": "an instrument with keys", "drum": "something to beat", "guitar": "six strings"},
        "sports": {
            "ball": "something to kick",
            "racket": "a bat for tennis",
            "skis": "gear for snowy slopes",
        },
        "jewelry": {
            "ring": "a wedding band",
            "watch": "a clock for my wrist",
            "necklace": "a chain of pearls",
        },
    },
    "depot": {
        "tools": {
            "hammer": "something to hit nails",
            "saw": "a blade to cut wood",
            "drill": "a maker of holes",
        },
        "furniture": {"bed": "somewhere to sleep", "chair": "a seat", "table": "a place to serve dinner"},
        "electronics": {
            "phone": "a device for calls",
            "camera": "a device for photos",
            "laptop": "a computer",
        },
        "vehicles": {
            "bicycle": "two wheels with pedals",
            "boat": "something to sail",
            "truck": "a big lorry",
        },
    },
}
VIEW = "Choose from: {}.\nThe customer wants: {}"
SPARE_TURNS = 4  # beyond the two that each thing takes


class Shop:
    """One errand. A walk to the wrong aisle costs a turn, and a purchase cannot be undone."""

    def __init__(self, errand: str) -> None:
        """An errand is a shop and the things that are meant, as in `grocer:milk,cake`."""
        name, _, things = errand.partition(":")
        self.aisles, self.meant = SHOPS[name], things.split(",")
        self.aisle: str | None = None
        self.basket: list[str] = []
        self.turns_left = 2 * len(self.meant) + SPARE_TURNS

    @property
    def is_over(self) -> bool:
        return len(self.basket) == len(self.meant) or not self.turns_left

    @property
    def has_passed(self) -> bool:
        return self.basket == self.meant

    def choices(self) -> dict[str, list[str]]:
        """What each tool takes from here."""
        walks = {"go": [aisle for aisle in self.aisles if aisle != self.aisle]}
        return {"buy": list(self.aisles[self.aisle])} | walks if self.aisle else walks

    def act(self, tool: str, name: str) -> None:
        self.turns_left -= 1
        if tool == "go":
            self.aisle = name
        else:
            self.basket, self.aisle = [*self.basket, name], None

    def view(self) -> str:
        thing = self.meant[len(self.basket)]
        wish = next(shelf[thing] for shelf in self.aisles.values() if thing in shelf)
        names = ", ".join(name for names in self.choices().values() for name in names)
        return VIEW.format(names, wish)
