import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.prompts import Reasoned
from formatmix.prompts.replies import read_json


class Answer(Reasoned):
    accept: bool


@pytest.mark.parametrize(
    "text",
    [
        '{"reason": "r", "accept": true, "other": {"accept": false}}',
        'Here it is:\n```json\n{\n  "accept": true\n}\n```\nHope that helps {',
        '<think>Perhaps {"accept": false}.</think>{"accept": true}',
        'Perhaps {"accept": false}.</think>{"accept": true}',
        '{"reason": "it wrote </think> and <think>", "accept": true}',
        '<think>.</think>{"reason": "it wrote </think>", "accept": true}',
        '{"reason": "\\(\\sqrt{2}\\) is \\"right\\"\nso", "accept": "true"}',
        '{"reason": null, "accept": true} {"reason": null, "accept": true}',
    ],
)
def test_the_object_is_found(text):
    assert read_json(text, Answer).accept is True


@pytest.mark.parametrize(
    "text",
    [
        "",
        "accept: true",
        '{"accept": "maybe"}',
        '{"reason": "r"}',
        '{"accept": tr',
        '<think>So {"accept": true}',
        'It says {"accept": true}, but {"accept": false}',
        '{"reason": "\\ud800", "accept": true}',
        pytest.param('{"a":' * 20_000, id="deep"),
    ],
)
def test_nothing_is_guessed(text):
    assert read_json(text, Answer) is None


@given(st.text(alphabet='{}[]":,\\ aceptru0', max_size=40))
def test_any_text_gives_an_object_or_none(text):
    assert isinstance(read_json(text, Answer), Answer | None)
