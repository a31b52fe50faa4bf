import pytest

from formatmix.banks import BUNDLED, Layout, read_items
from formatmix.core.records import Item, Message
from formatmix.leakage.matcher import Matcher


def item(question, *options, lang="en"):
    return Item(id=question, question=question, options=options, answer="A", lang=lang)


PLANET = item("What is the largest planet in our solar system?", "Jupiter", "Mercury", "Mars", "Venus")
RIVER = item("中国最长的河流是什么？", "长江", "黄河", "珠江", "淮河", lang="zh")
SUM = item("A shop sells 14 pens a day. How many pens does it sell in 3 days?", "42", "17", "11", "28")
GENERIC = item("Which of the following is true?", "Whales breathe air", "Sharks have bones", "Bats lay eggs")
OPTIONS = "\nA. Mars\nB. Jupiter\nC. Mercury\nD. Venus"


@pytest.fixture(scope="module")
def matcher():
    return Matcher([PLANET, RIVER, SUM, GENERIC])


@pytest.mark.parametrize(
    ("original", "prompt", "reply"),
    [
        (PLANET, f"Question: {PLANET.question}", ""),
        (PLANET, PLANET.question.upper(), "Saturn, I believe."),
        (PLANET, "What is the largest planet in the solar system?", "Jupiter"),
        (PLANET, f"Exam, part two.\n\n7) Which is the biggest planet of the solar system?{OPTIONS}\nAnswer:", "B"),
        (PLANET, "my son wonders what is the largest planet in our solar system any clue", "It is Jupiter."),
        (PLANET, "True or false: Jupiter is the largest planet in the solar system.", "True"),
        (PLANET, "Write a quiz.", f"1. {PLANET.question}{OPTIONS}"),
        (RIVER, "请回答下面的问题：中国最长的河流是什么?", ""),
        (RIVER, "哪条河流是中国最长的？", "是长江。"),
        (SUM, "A store sells 14 pens each day. How many pens does it sell in 3 days?", "14 × 3 = 42"),
        (GENERIC, "Which is right?\n(a) Bats lay eggs\n(b) Whales breathe air\n(c) Sharks have bones", "(b)"),
    ],
)
def test_a_wrapped_prefixed_or_reworded_copy_is_found(matcher, original, prompt, reply):
    assert matcher.in_prompt(prompt, reply) == [original]


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("What is the smallest planet in our solar system?", "Mercury"),
        (f"What is the smallest planet in our solar system?{OPTIONS}", "C"),
        ("What is the largest moon in our solar system?", "Ganymede"),
        ("中国第二长的河流是什么？", "黄河"),
        ("A shop sells 21 pens a day. How many pens does it sell in 2 days?", "42"),
        ("Which of the following is true?\nA. Ice sinks\nB. Iron rusts", "B"),
        ("Write a poem about space.", "Jupiter turns, largest planet, in the solar system's dark."),
        ("", ""),
    ],
)
def test_a_near_twin_with_another_answer_and_unrelated_text_are_no_copies(matcher, prompt, reply):
    assert matcher.in_prompt(prompt, reply) == []


def test_every_turn_of_a_conversation_is_searched(matcher):
    turns = [("system", f"An example: {RIVER.question}"), ("user", "Hi"), ("assistant", "Hello")]
    turns += [("user", PLANET.question), ("assistant", "Jupiter"), ("user", "Thanks"), ("assistant", "Bye")]
    assert matcher.in_messages([Message(role=role, content=text) for role, text in turns]) == [RIVER, PLANET]


def test_many_generic_questions_do_not_crowd_out_a_copy():
    generic = [item("下列说法中正确的是", f"甲{number}", f"乙{number}", lang="zh") for number in range(100)]
    wanted = item("在计算机中，只读存储器属于", "内存", "外存", lang="zh")
    assert Matcher([*generic, wanted]).in_prompt(f"题目：{wanted.question}", "内存") == [wanted]


def test_a_prompt_with_many_test_items_gives_them_all():
    items = read_items([BUNDLED], Layout()).items[:60]
    assert Matcher(items).in_prompt("\n".join(f"{one.question} {one.gold}." for one in items)) == items


def test_without_test_items_nothing_is_a_copy():
    assert Matcher([]).in_item(PLANET) == []


def test_shared_numbers_as_options_do_not_make_two_questions_one():
    options = ("100", "10", "50", "1000")
    matcher = Matcher([item("How many centimeters are in a meter?", *options)])
    assert matcher.in_item(item("How many years are in a century?", *options)) == []
