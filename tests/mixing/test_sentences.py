"""The default targets: facts that the model can state, each answered with one sentence."""

import asyncio
import re

import pytest

import formatmix
from formatmix.banks import BUNDLED
from formatmix.core.records import Item, Origin
from formatmix.formats import FORMATS, Draft, to_variant
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.languages import LANGUAGES
from formatmix.languages.wording import instructions, wording
from formatmix.mixing.answer_form import obeys_instruction
from formatmix.mixing.sentences import SentenceTargets
from formatmix.models.protocol import Reply
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, completion, status

PERU = Item(id="peru", question="What is the capital of Peru?", options=("Quito", "Lima"), answer="B", split="train")
TEMPLATE = f'Question: "{PERU.question}"\nThe answer to this question is ____.'
FEW_WORDS, SHORT = 0, 1


def variant(format, question, answer="Lima", paraphrase=SHORT, frame=None):
    return to_variant(PERU, format, paraphrase, Draft(answer, question), Origin(writer="rules", frame=frame))


class Replying:
    """A model with one reply to a blank and one to an open question."""

    name, window = "replying", 1

    def __init__(self, to_blank, to_question):
        self.to_blank, self.to_question = to_blank, to_question

    async def ask(self, request):
        return Reply(self.to_blank if "____" in request.prompt else self.to_question, "stop")


def targets(variants, model=None):
    found = asyncio.run(SentenceTargets(model).targets(variants))
    return [found[each.id].text for each in variants]


@pytest.mark.parametrize(
    ("blank", "answer", "sentence"),
    [
        ("The capital of Peru is ____.", "Lima", "The capital of Peru is Lima."),
        ("____ carry oxygen.", "red cells", "Red cells carry oxygen."),
        ("____ leaves the nucleus.", "mRNA", "mRNA leaves the nucleus."),
        ("A long passage.\n\nPeru is large. Its capital is ____. It is dry.", "Lima", "Its capital is Lima."),
        ("Peru is large. ____ is its capital.", "Lima", "Lima is its capital."),
        ("Dr. J. Smith saw approx. ten ____.", "cells", "Dr. J. Smith saw approx. ten cells."),
        ("秘鲁在南美洲。它的首都是____。", "利马", "它的首都是利马。"),
    ],
)
def test_a_blank_and_its_open_question_get_the_sentence_that_holds_the_blank(blank, answer, sentence):
    assert targets([variant("fib", blank, answer), variant("open", PERU.question, answer)]) == [sentence, sentence]


def test_each_blank_is_completed_in_its_own_words():
    blanks = [variant("fib", "Peru's capital is ____."), variant("fib", "____ governs Peru.", paraphrase=2)]
    assert targets(blanks) == ["Peru's capital is Lima.", "Lima governs Peru."]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (None, "Lima"),
        (Replying("Lima", "It is Lima."), "It is Lima."),
        (Replying("Lima", "The city that has been the capital of Peru since its independence is Lima."), None),
        (Replying("Lima", "Quito"), None),
    ],
)
def test_an_instruction_that_asks_for_a_few_words_never_gets_the_sentence(model, expected):
    asked = [variant("fib", "The capital of Peru is ____."), variant("open", PERU.question, paraphrase=FEW_WORDS)]
    assert targets(asked, model) == ["The capital of Peru is Lima.", expected]


@pytest.mark.parametrize("lang", LANGUAGES)
def test_every_language_has_one_such_instruction(lang):
    assert len(set(wording(lang).few_words) & set(instructions(lang, "open", "train"))) == 1


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (None, ["Lima", "Lima"]),
        (Replying("Quito", "The capital of Peru is Lima."), ["The capital of Peru is Lima."] * 2),
        (Replying("The answer is Lima.", "Lima."), ["Lima.", "Lima."]),
        (Replying("Lima", "Quito"), [None, None]),
    ],
)
def test_where_the_blank_stands_in_a_template_the_model_writes_the_sentence(model, expected):
    assert targets([variant("fib", TEMPLATE, frame="quoted"), variant("open", PERU.question)], model) == expected


def test_only_items_whose_answer_the_model_states_are_trained_on_and_then_in_every_format(tmp_path):
    def reply(_, prompt):
        """By the item's number: right only in a blank, right only openly, wrong, or cut off."""
        if not (found := re.search(r"(1\d{3}) plus", prompt)):
            return "Hello"
        number, is_blank = int(found[1]), "____" in prompt
        right = str(number + 5000)
        return [right if is_blank else "7", "7" if is_blank else right, "7", completion(right, "length")][number % 4]

    corpus = sum_corpus(tmp_path / "corpus", train=8, test=2)
    with ScriptedServer(reply) as server:
        written = formatmix.mix(corpus, "full", tmp_path / "mix", model=server.spec(), replay_ratio=0)
    trained = {(row.item_id, row.format) for row in written.rows()}
    assert trained == {(f"sums-{number}", format) for number in (0, 1, 4, 5) for format in FORMATS}
    assert written.manifest.summary["targets"] == {
        "sentence": 20,
        "gold": 24,
        "greedy": 2,
        "no fitting reply": 2,
        "not known": 36,
        "cut off": 12,
    }
    assert {request.body["temperature"] for request in server.requests} == {0}


def test_a_model_that_knows_little_or_nothing_is_warned_of(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=12, test=1)
    command = ("mix", corpus.path, "--strategy", "full", "--replay-ratio", 0, "--out", tmp_path / "mix", "--model")
    with ScriptedServer(lambda *_: "7") as server:
        assert "facts that it may not know" in cli(*command, server.spec()).err
    assert formatmix.Mix(tmp_path / "mix").manifest.summary["rows"] == 144
    with ScriptedServer(lambda *_: "6000") as server:
        assert "132 of 144 questions are left out" in cli(*command, server.spec(), "--fresh").err


def test_a_failed_request_about_a_known_item_leaves_the_mix_incomplete(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=1, test=1)
    with ScriptedServer(lambda _, prompt: status(400) if "a few words" in prompt else "6000") as server:
        flags = ("--model", server.spec(), "--replay-ratio", 0, "--out", tmp_path / "mix")
        assert cli("mix", corpus.path, "--strategy", "full", *flags).code == 3
    assert formatmix.Mix(tmp_path / "mix").manifest.summary["targets"]["failed"] == 1


def test_an_item_that_a_mix_asks_only_as_multiple_choice_is_kept(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=8, test=2)
    with ScriptedServer(lambda *_: "7") as server:
        written = formatmix.mix(corpus, "mcq", tmp_path / "mix", model=server.spec(), replay_ratio=0)
    assert written.manifest.summary["rows_by_format"] == {"mcq": 8 * 3}


@pytest.mark.parametrize("strategy", ["full", "manners"])
def test_the_targets_of_a_real_bank_are_right_and_obey_their_prompts(strategy, tmp_path):
    corpus = formatmix.build(BUNDLED, tmp_path / "corpus", limit=80)
    written = formatmix.mix(corpus, strategy, tmp_path / "mix")
    assert written.manifest.summary["targets"]["sentence"] > 100
    variants = {each.id: each for each in corpus.variants()}
    for row in written.rows():
        target = row.messages[1].content
        assert "____" not in target
        if asked := variants.get(row.variant_id):
            assert grade_by_rules(Task.of(asked), target).outcome == "correct", target
            assert obeys_instruction(asked, target), target
