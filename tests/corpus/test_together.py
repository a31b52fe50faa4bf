"""Rules and a pool in one build, which is what `--pool` gives by default."""

import json

import pytest

from formatmix.core.errors import InputError
from formatmix.core.records import Item
from formatmix.corpus.build import build, expect_build
from formatmix.corpus.tasks import Tasks, Vote, Writing
from formatmix.formats import FORMATS
from formatmix.models.session import Session
from formatmix.prompts import Prompts
from formatmix.prompts.replies import read_json
from tests.corpus.sample_banks import capital, write_bank
from tests.corpus.scripted_pool import ScriptedPool, tagged
from tests.samples import SMALL_MODEL

FRAMED = capital(1, question="Kiland has two rivers and nine towns. Its kings live in which northern town?")
LEANING = capital(2, question="Which of the following is a port of Kiland?")
GERMAN = {
    "question": "Wo findet in den Zellen der grünen Pflanzen die Photosynthese statt?",
    "options": ["in den Chloroplasten", "in den Mitochondrien", "im Zellkern", "in der Vakuole"],
    "answer": "A",
}


@pytest.fixture
def pool():
    with ScriptedPool() as pool:
        yield pool


@pytest.fixture
def make(pool, tmp_path):
    return lambda rows, **options: build(
        write_bank(tmp_path / "bank.jsonl", rows), tmp_path / "corpus", pool=pool.specs(), **options
    )


def of(corpus, format):
    return [variant for variant in corpus.variants() if variant.format == format]


def test_the_pool_votes_on_what_the_rules_write_well(pool, make):
    pool.votes = lambda model, question: question == capital(0)["question"]
    corpus = make(2)
    assert {variant.origin.writer for variant in corpus.variants()} == {"rules"}
    assert [item.question for item in corpus.rejected()] == [capital(1)["question"]]
    assert len(pool.requests) == len(pool.asked("screen")) == 3 + 2


def test_the_pool_rewrites_the_last_sentence_of_what_the_rules_only_frame(pool, make, tmp_path):
    session = Session()
    expect_build(write_bank(tmp_path / "bank.jsonl", [FRAMED]), tmp_path / "corpus", pool=pool.specs(), session=session)
    corpus = make([FRAMED])
    assert len(pool.requests) == 3 + 2 * 3 == sum(account.expected.calls for account in session.accounts.values())
    assert tagged("question", pool.asked("rewrite")[0].prompt) == ["Its kings live in which northern town?"]
    assert all(variant.question.startswith("Kiland has two rivers and nine towns. ") for variant in corpus.variants())
    for statement, sentence in zip(of(corpus, "tf"), of(corpus, "fib"), strict=True):
        claim = statement.question.removeprefix(sentence.question.removesuffix("____"))
        assert (claim == FRAMED["options"][0]) == (statement.answer == "true") and claim in FRAMED["options"]
        assert statement.origin == sentence.origin and statement.origin.writer in pool.specs()
    summary = corpus.manifest.summary
    assert (summary["written_by_pool"], summary["coverage"]["total"]["framed"]) == (1, 0)


def test_an_item_that_the_pool_fails_keeps_its_frame_or_its_options(pool, make):
    pool.accepts = lambda model, prompt, text: False
    corpus = make([FRAMED, LEANING], keep_all=True)
    assert [item.formats for item in corpus.items()] == [None, ("mcq", "tf")]
    assert [variant.origin.frame for variant in of(corpus, "tf")] == ["quoted"] * 3 + ["options"] * 3


def test_every_request_carries_the_schema_of_its_reply(pool, make):
    make([FRAMED])
    for request in pool.requests:
        schema = request.body["response_format"]["json_schema"]["schema"]
        assert list(json.loads(pool.answer(request.model, request.prompt))) == schema["required"]


def test_the_pool_writes_a_language_that_the_rules_lack(pool, make, tmp_path):
    with pytest.raises(InputError, match=r"no rules for the language.*--pool"):
        build(write_bank(tmp_path / "bank.jsonl", [GERMAN]), tmp_path / "corpus")
    assert [item.lang for item in make([GERMAN]).items()] == ["de"]
    assert all(request.prompt.endswith("in German.") for request in pool.asked("rewrite"))


def test_the_pool_gives_wrong_options_to_an_item_that_has_only_its_answer(pool, make):
    [item] = make([{"question": "What is the capital of Peru?", "answer": "Lima"}]).items()
    assert (item.options, item.distractors_by in pool.specs()) == (("Lima", "Alpha", "Beta"), True)
    assert len(pool.requests) == len(pool.asked("distract")) == 1


@pytest.mark.slow
def test_a_real_small_model_gives_only_readable_replies(tmp_path):
    """Without the schemas, this model copies the prompt's pattern and no reply of it can be read."""
    item = Item(id="1", question="Bees collect which sweet liquid?", options=("nectar", "sap"), answer="A")
    tasks, session = Tasks(Prompts()), Session()
    requests = {Vote: tasks.screen(item), Writing: tasks.rewrite(item, "open", FORMATS["open"].plan(item, 0))}

    async def replies():
        model = await session.model(SMALL_MODEL).open()
        return [read_json((await model.ask(request)).text, shape) for shape, request in requests.items()]

    vote, writing = session.run(replies())
    assert vote is not None and len(writing.paraphrases) == 3


def test_an_answer_that_refers_to_other_options_is_not_written_whatever_the_vote(make):
    both = {"question": "Kiland trades in what?", "options": ["wool", "salt", "Both A and B", "tin"], "answer": "C"}
    assert [item.reason for item in make([capital(3), both]).rejected()] == ["the answer refers to other options"]
