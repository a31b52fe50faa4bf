"""Every training target obeys the instruction in its own prompt, wherever it comes from."""

import json

import pytest

import formatmix
from formatmix.banks import BUNDLED
from formatmix.core.hashing import file_digest
from formatmix.core.records import Item, Origin
from formatmix.formats import Draft, to_variant
from formatmix.languages import LANGUAGES
from formatmix.languages.wording import wording
from formatmix.mixing.answer_form import in_asked_form, rows_to_train_on
from formatmix.mixing.manners import easy_variants
from formatmix.mixing.targets import Target
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, completion

PERU = Item(id="peru", question="What is the capital of Peru?", options=("Quito", "Lima"), answer="B", split="train")
DRAFTS = {
    "mcq": Draft("B", PERU.question, PERU.options),
    "tf": Draft("true", "The capital of Peru is Lima."),
    "fib": Draft("Lima", "The city that has been the capital of Peru since its independence is ____."),
    "open": Draft("Lima", PERU.question),
}
MORE = "It lies on the coast of the Pacific and is home to about a third of the people of that country."


def rewrite(path, rows):
    """Replace a stored file as an earlier release would have written it, with its hash in the manifest."""
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    manifest = json.loads((path.parent / "manifest.json").read_bytes())
    manifest["files"][path.name] = file_digest(path)
    manifest["inputs"].pop("targets", None)
    (path.parent / "manifest.json").write_text(json.dumps(manifest))


@pytest.fixture
def stored(tmp_path):
    """A corpus and a mix in which a choice is spelled out, as releases before 0.2 stored it."""
    corpus = sum_corpus(tmp_path / "corpus", train=4, test=1)
    variants = lines(corpus.path / "variants.jsonl")
    for variant in variants:
        if "options" in variant:
            variant["target"] = f"{variant['options']['ABCD'.index(variant['answer'])]} ({variant['answer']})"
    rewrite(corpus.path / "variants.jsonl", variants)
    targets = {variant["id"]: variant["target"] for variant in variants}
    rows = lines(formatmix.mix(corpus.path, "full", tmp_path / "mix").path / "train.jsonl")
    for row in rows:
        row["messages"][1]["content"] = targets[row["variant_id"]]
    rewrite(tmp_path / "mix" / "train.jsonl", rows)
    return tmp_path


def choices(rows):
    return {row.messages[-1].content for row in rows if row.format == "mcq"}


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("format", "reply", "target"),
    [
        ("mcq", "B", "B"),
        ("mcq", "B. Lima", "B"),
        ("mcq", "<think>B is on the coast.</think>\nThe answer is Lima (B).", "<think>B is on the coast.</think>\nB"),
        ("tf", f"True. {MORE}", "True"),
        ("open", "The capital of Peru is Lima.", "The capital of Peru is Lima."),
        ("open", f"It is Lima. {MORE}", "It is Lima."),
        ("open", f"{MORE} It is Lima.", "Lima"),
        ("open", f"<think>{MORE}</think>Lima.", f"<think>{MORE}</think>Lima."),
        ("fib", DRAFTS["fib"].question.replace("____", "Lima"), DRAFTS["fib"].question.replace("____", "Lima")),
        ("fib", f"Lima\n\n{MORE} {MORE}", "Lima"),
    ],
)
def test_a_right_reply_is_changed_only_as_far_as_its_instruction_needs(format, reply, target):
    assert in_asked_form(to_variant(PERU, format, 0, DRAFTS[format], Origin(writer="source")), reply) == target


@pytest.mark.parametrize(("paraphrase", "is_kept"), [(0, False), (1, True), (2, True)])
def test_an_open_question_may_be_restated_unless_it_asks_for_a_few_words(paraphrase, is_kept):
    draft = Draft("Lima", "Which city has been the capital of Peru since its independence?")
    restated = "The city that has been the capital of Peru since its independence is Lima."
    variant = to_variant(PERU, "open", paraphrase, draft, Origin(writer="source"))
    assert in_asked_form(variant, restated) == (restated if is_kept else "Lima")


def test_a_chinese_reply_is_cut_at_its_full_stop():
    item = Item(id="a", question="中国的首都是哪里？", options=("北京", "上海"), answer="A", lang="zh", split="train")
    variant = to_variant(item, "open", 0, Draft("北京", item.question), Origin(writer="source"))
    assert in_asked_form(variant, "首都是北京。它位于华北平原，是一座历史悠久的城市。") == "首都是北京。"


@pytest.mark.parametrize("lang", LANGUAGES)
def test_the_controls_targets_are_a_letter_or_a_verdict(lang):
    for variant in easy_variants([(lang, "mcq"), (lang, "tf")] * 20, [], seed=0):
        assert variant.target in ("ABCD" if variant.options else wording(variant.lang).truth.values())


def test_gold_targets_in_english_and_chinese(tmp_path):
    corpus = formatmix.build(BUNDLED, tmp_path / "corpus", limit=40)
    rows = list(formatmix.mix(corpus, "full", tmp_path / "mix").rows())
    assert choices(rows) == set("ABCD")
    assert {row.messages[-1].content for row in rows if row.format == "tf"} == {"True", "False", "正确", "错误"}


def test_a_talkative_reasoning_model_is_trained_to_answer_as_asked(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=3, test=1)
    targets = {variant.prompt: variant.target for variant in corpus.variants()}

    def reply(_, prompt):
        return completion(f"{MORE} {MORE}\nAnswer: {targets.get(prompt)}", reasoning="Let me add.")

    with ScriptedServer(reply) as server:
        written = formatmix.mix(corpus, "full", tmp_path / "mix", model=server.spec(), replay_ratio=0)
    assert written.manifest.summary["targets"] == {"shortened": 36}
    for prompt, target in (row.messages for row in written.rows()):
        reasoning, _, answer = target.content.partition("</think>")
        assert ("Let me add." in reasoning, answer.strip()) == (True, targets[prompt.content])


def test_a_chosen_reply_obeys_its_prompt(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=2, test=1)
    choice = {variant.prompt: variant.answer for variant in corpus.variants() if variant.options}
    asked = set()

    def reply(_, prompt):
        first = prompt not in asked
        asked.add(prompt)
        letter = choice.get(prompt, "A")
        return f"The answer is {letter if first else 'AB'[letter == 'A']}."

    with ScriptedServer(reply) as server:
        run = formatmix.evaluate(corpus, server.spec(), tmp_path / "run", split="train", samples=2, judges=["none"])
    pairs = lines(formatmix.export(run, "trl-dpo", tmp_path / "pairs") / "train.jsonl")
    assert {
        pair["prompt"][0]["content"]: pair["chosen"][0]["content"] for pair in pairs if pair["format"] == "mcq"
    } == {variant.prompt: variant.answer for variant in run.variants() if variant.options}


def test_an_older_corpus_does_not_bring_the_spelled_out_choice_back(stored, tmp_path):
    corpus = formatmix.Corpus(stored / "corpus")
    assert all(variant.target.endswith(")") for variant in corpus.variants() if variant.options)

    class Copying:
        async def targets(self, variants):
            return {variant.id: Target(variant.target, "copied") for variant in variants}

    found = choices(formatmix.mix(corpus, "full", tmp_path / "gold").rows())
    found |= choices(formatmix.mix(corpus, "full", tmp_path / "copied", target_maker=Copying()).rows())
    pairs = lines(formatmix.export(corpus, "trl-dpo", tmp_path / "pairs") / "train.jsonl")
    found |= {pair[side][0]["content"] for pair in pairs if pair["format"] == "mcq" for side in ("chosen", "rejected")}
    shared = lines(formatmix.export(corpus, "hub", tmp_path / "hub") / "train.jsonl")
    found |= {row["target"] for row in shared if row["format"] == "mcq"}
    assert found
    assert found <= set("ABCD")


def test_an_older_mix_is_trained_on_and_exported_as_letters_and_is_never_reused(stored, tmp_path):
    older = formatmix.Mix(stored / "mix")
    letters = {target[-2] for target in choices(older.rows())}
    assert letters
    assert choices(rows_to_train_on(older)) == letters
    exported = lines(formatmix.export(older, "trl", tmp_path / "trl") / "train.jsonl")
    assert not any(row["completion"][0]["content"].endswith(")") for row in exported)

    again = formatmix.mix(stored / "corpus", "full", older.path)
    assert choices(again.rows()) == letters
