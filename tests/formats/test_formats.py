from collections import Counter
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.core.records import LETTERS, PARAPHRASES, Item, Origin
from formatmix.formats import FORMATS, Draft, distractors, problems, reveals, to_variant
from formatmix.languages.wording import wording

PERU = Item(
    id="peru",
    question="What is the capital of Peru?",
    options=("Quito", "Lima", "Cusco", "lima."),
    answer="B",
    aliases=("City of Kings",),
    split="test",
)


@pytest.mark.parametrize(
    ("question", "answer", "shown"),
    [
        ("What do cells contain?", "cell", True),
        ("What surrounds a neuron?", "neurons", True),
        ("Why is our sun hot?", "the Sun", True),
        ("What is cellulose made of?", "cell", False),
        ("What is 12 times 10?", "2", False),
        ("What is the symbol of iodine?", "I", False),
        ("长江流经哪里？", "长江", True),
        ("细胞中的DNA在哪里？", "dna", True),
        ("What does + mean?", "+", True),
    ],
)
def test_an_answer_is_revealed_only_as_a_whole(question, answer, shown):
    assert reveals(question, answer) is shown


def test_a_copy_of_the_gold_answer_is_no_distractor():
    assert distractors(PERU) == ("Quito", "Cusco")
    assert FORMATS["mcq"].chance(PERU) == 1 / 3


@pytest.mark.parametrize(
    ("format", "question", "problem"),
    [
        ("fib", "The capital of Peru is ____.", None),
        ("fib", "The capital of ____ is ____.", "exactly one blank"),
        ("fib", "The capital of Peru is ______.", "exactly one blank"),
        ("fib", "What is the capital of Peru?\nAnswer: ____", "outside the sentence"),
        ("fib", "Peru's City of Kings is ____.", "contains its answer"),
        ("open", "Which of the following is Peru's capital?", "mentions options"),
        ("open", "The capital of Peru is ____?", "holds a blank"),
        ("open", " ", "empty"),
        ("tf", "The capital of Peru is ____.", "holds a blank"),
        ("mcq", "What is the capital of Peru?", "not the source's"),
    ],
)
def test_a_faulty_draft_is_told_its_fault(format, question, problem):
    found = problems(PERU, format, Draft(answer="Lima", question=question))
    assert [problem in each for each in found] == ([True] if problem else [])


@given(st.integers(2, 10), st.integers(0, 2**32))
def test_the_gold_option_moves_and_the_letter_follows_it(count, seed):
    item = Item(id="n", question="Which?", options=tuple(map(str, range(count))), answer="B")
    drafts = FORMATS["mcq"].plan(item, seed)
    assert len({draft.answer for draft in drafts}) == min(count, PARAPHRASES)
    for draft in drafts:
        assert sorted(draft.options) == sorted(item.options)
        assert draft.options[LETTERS.index(draft.answer)] == "1"


@pytest.mark.parametrize(
    ("options", "answer", "orders"),
    [
        ("red|blue|green|All of the above", "D", {"last"}),
        ("red|blue|green|None of the above.", "A", {"last"}),
        ("红|蓝|绿|以上都对", "B", {"last"}),
        ("red|blue|Both A and B|green", "C", {"last", "fixed"}),
        ("红|蓝|绿|A和B", "A", {"last", "fixed"}),
        ("red|blue|both of the above|green", "A", {"last", "fixed"}),
        ("red|vitamin A and D|green|above the knee", "A", set()),
    ],
)
def test_an_option_keeps_what_it_refers_to(options, answer, orders):
    lang = "en" if options.isascii() else "zh"
    item = Item(id="n", question="Which?", options=tuple(options.split("|")), answer=answer, lang=lang)
    drafts = [draft for seed in range(8) for draft in FORMATS["mcq"].plan(item, seed)]
    assert all(draft.options[LETTERS.index(draft.answer)] == item.gold for draft in drafts)
    assert all(draft.options[-1] == item.options[-1] for draft in drafts) == ("last" in orders)
    assert all(draft.options == item.options for draft in drafts) == ("fixed" in orders)


def test_no_letter_pays_better_than_another():
    item = Item(id="n", question="Which?", options=("1", "2", "3", "4"), answer="A")
    letters = Counter(FORMATS["mcq"].plan(item, seed)[0].answer for seed in range(800))
    assert all(160 < letters[letter] < 240 for letter in "ABCD")


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_instruction_is_different(lang):
    instructions = wording(lang).instructions
    lines = [line for name, split in product(FORMATS, ("train", "test")) for line in instructions[name][split]]
    assert len(set(lines)) == len(FORMATS) * 2 * PARAPHRASES


def test_a_prompt_is_the_question_the_options_and_the_instruction():
    draft = Draft(answer="B", question=PERU.question, options=("Cusco", "Lima"))
    variant = to_variant(PERU, "mcq", 0, draft, Origin(writer="rules"))
    assert variant.prompt == "What is the capital of Peru?\nA. Cusco\nB. Lima\nReply with the correct letter."
    assert variant.target == "B"
