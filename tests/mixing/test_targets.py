import re
from collections import Counter

import pytest

from formatmix.core.errors import InputError
from formatmix.core.text import identity, language_of
from formatmix.formats import FORMATS
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.mixing.manners import easy_variants
from formatmix.mixing.mix import mix
from formatmix.mixing.replay import replay_prompts
from formatmix.mixing.targets import Target
from formatmix.regression.forgetting.guard import GuardSettings, guard_requests
from formatmix.storage.folders import Mix
from formatmix.training.recipe import Recipe
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, completion, status


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=8, test=2)


def replies(written, *formats):
    return [row.messages[1].content for row in written.rows() if row.format in formats]


def uneven_model():
    """By the item's number: right at once, right on the second try, never right, or cut off."""
    asked = Counter()

    def reply(model, prompt):
        if not (found := re.search(r"(1\d{3}) plus", prompt)):
            return f"About that: {prompt}"
        asked[prompt] += 1
        right = f"It comes to {int(found[1]) + 5000}."
        return [right, right if asked[prompt] > 1 else "7", "7", completion(right, "length")][int(found[1]) % 4]

    return reply


def test_own_targets_are_right_and_finished_replies(corpus, tmp_path):
    with ScriptedServer(uneven_model()) as server:
        own = mix(corpus, "full", tmp_path / "own", model=server.spec(), targets="own", paraphrases=1)
    gold = mix(corpus, "full", tmp_path / "gold", targets="gold", paraphrases=1)
    assert set(replies(own, "fib", "open")) == {f"It comes to {number}." for number in (6000, 6001, 6004, 6005)}
    assert replies(own, "mcq") == replies(gold, "mcq")
    origins = own.manifest.summary["targets"]
    assert (origins["never right"], origins["cut off"], origins["greedy"] + origins["sampled"]) == (4, 4, 8)
    assert len(replies(own, "replay")) == round(32 / 9)
    assert not replies(gold, "replay")


@pytest.mark.parametrize("paraphrases", [1, 2])
def test_own_targets_give_each_item_one_statement_of_each_verdict(paraphrases, corpus, tmp_path):
    with ScriptedServer(uneven_model()) as server:
        own = mix(corpus, "full", tmp_path / "own", model=server.spec(), targets="own", paraphrases=paraphrases)
    gold = mix(corpus, "full", tmp_path / "gold", paraphrases=paraphrases)
    assert len({(row.item_id, row.messages[1].content) for row in own.rows() if row.format == "tf"}) == 2 * 8
    assert {row for row in gold.rows() if row.format == "tf"} <= set(own.rows())
    assert len(replies(gold, "tf")) == paraphrases * 8


def test_a_reasoning_model_keeps_its_reasoning_in_every_format(corpus, tmp_path):
    answers = {variant.prompt: variant.answer for variant in corpus.variants()}
    with ScriptedServer(lambda _, prompt: completion(answers.get(prompt, "Hi"), reasoning="Let me add.")) as server:
        written = mix(corpus, "full", tmp_path / "mix", model=server.spec(), paraphrases=1)
    assert set(written.manifest.summary["rows_by_format"]) == {*FORMATS, "replay"}
    assert all("Let me add." in row.messages[1].content for row in written.rows())


def test_gold_targets_ask_nothing_and_own_ones_need_a_model(corpus, cli, tmp_path):
    command = ("mix", corpus.path, "--strategy", "full", "--out", tmp_path / "mix")
    with ScriptedServer() as server:
        assert "about" in cli(*command, "--model", server.spec(), "--dry-run").err
        assert cli(*command, "--model", server.spec(), "--targets", "gold").code == 0
    assert not server.requests
    for flags in (("--targets", "own"), ("--replay-ratio", 0.2)):
        shown = cli(*command, *flags)
        assert (shown.code, "--model" in shown.err) == (2, True)


def test_failed_requests_exit_3_and_a_repeat_asks_only_for_them(corpus, cli, tmp_path):
    with ScriptedServer(lambda _, prompt: status(400) if "1007 plus" in prompt else "6000") as server:
        command = ("mix", corpus.path, "--strategy", "full", "--model", server.spec(), "--out", tmp_path / "mix")
        assert cli(*command).code == 3
        assert not Mix(tmp_path / "mix").manifest.complete
        server.reply, asked = (lambda _, prompt: "6007" if "1007 plus" in prompt else "6000"), len(server.requests)
        assert cli(*command).code == 0
    assert sum("plus" in request.prompt for request in server.requests[asked:]) == 6


def test_a_caller_can_make_the_targets(corpus, tmp_path):
    class Polite:
        async def targets(self, variants):
            return {variant.id: Target(f"{variant.target}, I think.", "polite") for variant in variants}

    written = mix(corpus, "mcq", tmp_path / "mix", target_maker=Polite())
    assert all(reply.endswith("I think.") for reply in replies(written, "mcq"))


def test_replay_takes_the_users_prompts_samples_when_they_run_out_and_drops_unfinished_replies(corpus, tmp_path):
    (tmp_path / "mine.txt").write_text("Say hello.\nGo on for ever.\nTell me about volcanoes.\n")
    with ScriptedServer(lambda _, prompt: completion("And", "length" if "ever" in prompt else "stop")) as server:
        how = {"targets": "gold", "replay_prompts": tmp_path / "mine.txt", "replay_ratio": 0.2}
        written = mix(corpus, "mcq", tmp_path / "mix", model=server.spec(), **how)
    assert {row.messages[0].content for row in written.rows() if row.format == "replay"} == {"Say hello."}
    temperatures = [request.body["temperature"] for request in server.requests if request.prompt == "Say hello."]
    assert sorted(temperatures) == [0, 1, 1, 1, 1]


def test_a_canary_is_never_replayed(tmp_path):
    (tmp_path / "mine.txt").write_text("Hello. canary GUID 123")
    with pytest.raises(InputError, match="canary"):
        replay_prompts(str(tmp_path / "mine.txt"))


def test_the_shipped_prompts_have_both_languages_and_none_is_the_guards():
    prompts = replay_prompts(None)
    assert {language_of(prompt) for prompt in prompts[:3]} == {"en", "zh"}
    assert not set(map(identity, prompts)) & {identity(each.prompt) for each in guard_requests(GuardSettings())}


def test_manners_has_the_shape_of_the_other_mix_and_none_of_its_items(corpus, tmp_path):
    other = mix(corpus, "random", tmp_path / "other")
    manners = mix(corpus, "manners", tmp_path / "manners", match=other)
    assert manners.manifest.summary["rows_by_format"] == other.manifest.summary["rows_by_format"]
    assert all(row.item_id.startswith("manners/en") for row in manners.rows())
    assert mix(corpus, "manners", tmp_path / "alone").manifest.summary["rows"] == 8 * 4 * 3


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_easy_questions_are_in_their_language_and_their_targets_are_right(lang):
    variants = easy_variants([(lang, format) for format in FORMATS] * 60, [], seed=0)
    assert {variant.lang for variant in variants} == {lang}
    assert {grade_by_rules(Task.of(variant), variant.target).outcome for variant in variants} == {"correct"}


def test_the_default_rate_falls_with_the_models_size():
    def rate(width, layers, **given):
        config = {"hidden_size": width, "num_hidden_layers": layers}
        return Recipe(**given).for_model(config).peak_learning_rate

    assert [rate(*shape) for shape in ((960, 32), (2560, 36), (4096, 32), (8192, 80))] == [5e-4, 3e-4, 2e-4, 1e-4]
    assert rate(4096, 32, learning_rate=0.01) == 0.01
