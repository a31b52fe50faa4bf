"""After `adopt`, an item, its variants' answers and their targets agree."""

import json

import pytest

import formatmix
from formatmix.core.records import LETTERS
from tests.samples import sum_corpus, sum_variants
from tests.scripted_server import ScriptedServer

EDITED = "sums-0"


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=1, test=2)


def edit(file, change):
    """`change` takes a record and returns the fields to replace, or None."""
    records = [json.loads(line) for line in file.read_text().splitlines()]
    file.write_text("".join(json.dumps(record | (change(record) or {})) + "\n" for record in records))


def move_the_answer(folder, item_id, *, forget=(), stale_fields=()):
    """Make the next option right in the item and in its variants, apart from some formats or fields."""
    item = next(item for item in folder.items() if item.id == item_id)
    moved = item.model_copy(update={"answer": LETTERS[(LETTERS.index(item.answer) + 1) % len(item.options)]})
    edit(folder.path / "items.jsonl", lambda stored: stored["id"] == item_id and {"answer": moved.answer})
    rewritten = {
        variant.id: variant.model_dump(mode="json", exclude=set(stale_fields), exclude_none=True)
        for variant in sum_variants(moved)
        if variant.format not in forget
    }
    edit(folder.path / "variants.jsonl", lambda stored: rewritten.get(stored["id"]))
    return moved


def test_an_answer_changed_everywhere_is_adopted_and_trained_on(corpus, tmp_path):
    moved = move_the_answer(corpus, EDITED)
    assert formatmix.adopt(corpus) == ["items.jsonl", "variants.jsonl"]
    rows = formatmix.mix(corpus.path, "full", tmp_path / "mix", targets="gold").rows()
    assert {row.messages[-1].content for row in rows if row.format in ("fib", "open")} == {moved.gold}


@pytest.mark.parametrize("format", ["mcq", "tf", "fib", "open"])
def test_a_format_that_keeps_the_old_answer_is_refused(corpus, format):
    move_the_answer(corpus, EDITED, forget=[format])
    with pytest.raises(formatmix.InputError, match=f"{EDITED}/{format}/.*the item's answer is"):
        formatmix.adopt(corpus)
    with pytest.raises(formatmix.InputError, match="edited"):
        formatmix.Corpus(corpus.path)


@pytest.mark.parametrize(("field", "cause"), [("target", "its target is"), ("distractors", "both right and wrong")])
def test_a_field_that_keeps_the_old_answer_is_refused(corpus, field, cause):
    move_the_answer(corpus, EDITED, stale_fields=[field])
    with pytest.raises(formatmix.InputError, match=cause):
        formatmix.adopt(corpus)


@pytest.mark.parametrize(
    ("format", "change", "cause"),
    [
        ("mcq", {"answer": "Z", "target": "Z"}, "not one of the letters"),
        ("mcq", {"answer": "AB"}, "not one of the letters"),
        ("tf", {"answer": "FALSE"}, "must be 'true' or 'false'"),
        ("tf", {"target": "Maybe"}, "its target is"),
        ("open", {"answer": "Quito", "target": "Quito"}, "the item's answer is"),
    ],
)
def test_an_answer_that_is_no_answer_is_refused(corpus, cli, format, change, cause):
    edit(corpus.path / "variants.jsonl", lambda stored: stored["id"] == f"{EDITED}/{format}/0" and change)
    shown = cli("adopt", corpus.path)
    assert (shown.code, cause in shown.err) == (2, True)


def test_options_reordered_outside_the_prompt_are_refused(corpus):
    def reverse(stored):
        if stored["id"] == f"{EDITED}/mcq/0":
            letter = LETTERS[len(stored["options"]) - 1 - LETTERS.index(stored["answer"])]
            return {"options": stored["options"][::-1], "answer": letter, "target": letter}

    edit(corpus.path / "variants.jsonl", reverse)
    with pytest.raises(formatmix.InputError, match="its prompt shows another"):
        formatmix.adopt(corpus)


def test_a_run_whose_grades_are_of_the_old_answer_is_refused(corpus, tmp_path):
    right = {variant.prompt: variant.target for variant in corpus.variants()}
    with ScriptedServer(lambda model, prompt: right[prompt]) as server:
        run = formatmix.evaluate(corpus, server.spec(), tmp_path / "run", judges="none")
    move_the_answer(run, "sums-1")
    with pytest.raises(formatmix.InputError, match="is graded correct, which does not fit"):
        formatmix.adopt(run)
    wrong = {"outcome": "incorrect", "graded_by": "me"}
    edit(run.path / "responses.jsonl", lambda stored: stored["item_id"] == "sums-1" and wrong)
    formatmix.adopt(run)
    assert formatmix.Run(run.path).metrics["pass_all"]["value"] == 0.5


def test_a_mix_that_answers_with_no_option_is_refused(corpus, tmp_path):
    mix = formatmix.mix(corpus, "mcq", tmp_path / "mix")
    reply = {"role": "assistant", "content": "Z"}
    edit(mix.path / "train.jsonl", lambda stored: {"messages": [stored["messages"][0], reply]})
    with pytest.raises(formatmix.InputError, match="no such option"):
        formatmix.adopt(mix)
