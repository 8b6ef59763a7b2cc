import random

from safari.text.substrings import SubstringIndex


def test_the_index_agrees_with_a_plain_search_as_the_text_grows():
    draw = random.Random(0)
    index, text, answers = SubstringIndex(), "", []
    for _ in range(3000):
        added = "".join(draw.choices("0123456789abé", k=draw.randrange(30)))
        index.add(added)
        text += added
        start = draw.randrange(len(text) + 1)
        present = text[start : start + draw.randrange(40)]
        for string in (present, present + "7", "a" + present):
            answers.append(string in text)
            assert (string in index) == answers[-1]
    assert 1000 < sum(answers) < len(answers) - 1000


def test_a_string_is_found_wherever_it_lies_across_blocks():
    words = [f"<{number * 7919:012d}{'x' * (number % 23)}>" for number in range(3000)]
    index = SubstringIndex()
    index.add("".join(words))
    assert all(word in index for word in words)
