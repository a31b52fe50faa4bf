import json

import pytest

from formatmix.core.records import Item
from formatmix.corpus.checks import clean, faults, finish
from formatmix.formats import Draft

ITEM = Item(id="1", question="What is the capital of France?", options=("Paris", "Lyon"), answer="A")


@pytest.mark.parametrize(
    ("format", "draft", "fault"),
    [
        ("open", Draft("Paris", "name France's capital"), "repeats"),
        ("open", Draft("Paris", "法国的首都是哪里？"), "language"),
        ("tf", Draft("false", "The capital of France is Paris.", claim="Lyon"), "its claim"),
        ("tf", Draft("false", "Of the options given, Lyon is the capital.", claim="Lyon"), "mentions options"),
        ("mcq", Draft("A", "Is Paris or Lyon the capital?", ITEM.options), "contains its answer"),
        ("fib", Draft("Paris", "____ is the capital of ____."), "exactly one blank"),
    ],
)
def test_a_fault_is_named(format, draft, fault):
    [found] = faults(ITEM, format, draft, ["Name France's capital."])
    assert fault in found


def test_slips_of_notation_are_mended_without_a_call():
    assert clean(ITEM, " It is ________ or ＿＿, not __init__. ") == "It is ____ or ____, not __init__."
    formula = ITEM.model_copy(update={"question": r"What is $\frac{1}{2} \times \beta \neq \nu$?"})
    assert clean(formula, json.loads(f'"{formula.question}\\nnow"')) == formula.question + "\nnow"


@pytest.mark.parametrize(
    ("gold", "written", "sentence"),
    [
        ("Paris", "The capital is paris.", "The capital is ____."),
        ("the liver", "Bile comes from the liver.", "Bile comes from ____."),
        ("5", "Of 15 apples, 5 weigh 5.5 kg.", "Of 15 apples, ____ weigh 5.5 kg."),
        ("Paris", "Paris is Paris.", "Paris is Paris."),
        ("巴黎", "法国的首都是巴黎。", "法国的首都是____。"),
    ],
)
def test_a_sentence_that_states_the_answer_once_gets_its_blank_there(gold, written, sentence):
    item = Item(id="1", question="?", options=(gold, "other"), answer="A")
    assert finish(item, "fib", written, "Context. ") == f"Context. {sentence}"
