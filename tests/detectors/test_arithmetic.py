import pytest

from safari.detectors import arithmetic
from safari.text.amounts import amounts_in


@pytest.mark.parametrize(
    ("text", "is_wrong"),
    [
        ("$1,200 + $300 = $1,600", True),
        ("12 × 4 + 2 = 52", True),
        ("12 × 4 + 2 = 50", False),
        ("10.5 * 1.075 = 11.29", False),
        ("1.200 + 300 = 1.500", False),
        ("x + 2 + 3 = 9", False),
        ("3 x 40 + 5 = 125", False),
        ("6 / 2 + 1 = 4", False),
        ("2 + 3 = 1 + 4", False),
        ("pages 10-12 = 3", False),
    ],
)
def test_equations(text, is_wrong):
    assert (arithmetic.wrong_sum(text) is not None) is is_wrong


def test_a_near_miss_among_many_numbers_is_chance():
    assert arithmetic.near_miss(4100.0, [1400.0, 9999.0]) == 1400
    assert arithmetic.near_miss(4100.0, [float(number) for number in range(1300, 1500)]) is None


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,400.50", (1400.5,)),
        ("1.400,50", (1400.5,)),
        ("1\u202f400,50", (1400.5,)),
        ("1.400", (1.4, 1400)),
        ("1,400", (1400, 1.4)),
        ("١٬٤٠٠٫٥", (1400.5,)),
        ("1.4万", (1.4, 14000)),
        ("10.2.31", ()),
    ],
)
def test_the_values_of_a_written_number(text, values):
    assert [amount.values for amount in amounts_in(text)] == [values]
