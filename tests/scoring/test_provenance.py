from safari.scoring.number_keys import values_in
from safari.scoring.provenance import Provenance
from safari.signals.tracker import Tracker
from support.story import Story


def test_spellings_of_a_number_share_a_key():
    assert values_in("$1,400.00, then 1400. Not 12 or 2.5") == [b"1400"]


def test_values_that_nothing_supplied_stay_so_when_a_tool_echoes_them():
    story = Story("Refund order A-5521")
    story.call("get_order", {"id": "A-5521"}, "total 1,400")
    first = story.call("refund", {"id": "A-5521", "amount": 4100, "card": "card_x9"}, "refunded 4100")
    again = story.call("refund", {"amount": 4100, "cap": 1400}, "done")
    tracker, provenance = Tracker(), Provenance(story.run)
    unsupported = [provenance.add(step, tracker.add(step)) for step in story.run.steps]
    assert unsupported[first] == ["4100", "card_x9"]
    assert unsupported[again] == ["4100"]
