import json
from itertools import product

import pytest

import formatmix
from formatmix.grading import embedded, graders
from formatmix.grading.one_pass import OnePassGrader
from formatmix.pretrained import hardware
from tests.samples import sum_corpus

SUPPLY = {"format": "open", "question": "What happens to wheat's price after a large harvest?", "answer": "a decrease"}
FINES = {"format": "open", "question": "教师对迟到的学生罚款，这种做法如何？", "answer": "不合法，教师没有罚款的权利"}


@pytest.fixture
def defaults(monkeypatch):
    """The settings that a user starts with."""
    monkeypatch.delenv("FORMATMIX_JUDGE")
    graders.default_grader.cache_clear()
    yield
    graders.default_grader.cache_clear()


@pytest.fixture
def tiny_judge(defaults, tmp_path, monkeypatch):
    from tests.tiny_models import tiny_model, tiny_tokenizer

    tiny_model(vocab_size=261, max_position_embeddings=4096).save_pretrained(tmp_path / "judge")
    tiny_tokenizer(ordinary=["Yes", "No"]).save_pretrained(tmp_path / "judge")
    monkeypatch.setattr(embedded, "REPOSITORY", str(tmp_path / "judge"))
    monkeypatch.setattr(embedded, "SIMILARITY_REPOSITORY", str(tmp_path / "judge"))


def vague(prompts):
    return ["Some large amount"] * len(prompts)


@pytest.mark.slow
def test_every_command_has_the_same_default_and_says_how_long_it_takes(tiny_judge, tmp_path, cli):
    corpus = sum_corpus(tmp_path / "corpus", test=2)
    asked = formatmix.evaluate(corpus, vague, tmp_path / "run")
    logged = formatmix.evaluate_log(corpus, asked, tmp_path / "logged")
    gated = formatmix.Run(formatmix.gate(asked, vague, tmp_path / "gated")["run"])
    for run in (asked, logged, gated):
        assert run.manifest.settings.grader["judges"] == ["embedded"]
        assert "embedded" in {response.graded_by for response in run.responses()}

    (tmp_path / "lines.jsonl").write_text(json.dumps(SUPPLY | {"response": "Bread gets cheaper."}))
    first, repeat = cli("grade", tmp_path / "lines.jsonl"), cli("grade", tmp_path / "lines.jsonl")
    assert 0 < json.loads(first.out)["probability"] < 1
    assert "checks up to 1 uncertain grade on the CPU, which takes about" in first.err
    assert (repeat.out, "on the CPU" in repeat.err, "spent" in repeat.err) == (first.out, False, False)


@pytest.mark.slow
def test_a_judge_about_to_say_neither_word_gives_no_credit_and_no_error(tiny_judge):
    # Random weights give both words a small share.
    [graded] = formatmix.grade([SUPPLY | {"response": "The missing text is:"}])
    assert (graded["outcome"], graded["graded_by"]) == ("incorrect", "embedded")


@pytest.mark.slow
@pytest.mark.parametrize("lazy", [False, True])
def test_a_cpu_judges_only_what_decides_a_format_and_gives_the_same_scores(tiny_judge, tmp_path, monkeypatch, lazy):
    """Every pattern of three replies: certainly right, certainly wrong, and right or wrong by the judge."""
    patterns = list(product(("gold", "", "A fine amount", "A poor amount"), repeat=3))
    corpus = sum_corpus(tmp_path / "corpus", test=len(patterns))
    replies = {}
    for variant in corpus.variants():
        reply = patterns[int(variant.item_id.removeprefix("sums-"))][variant.paraphrase]
        replies[variant.prompt] = (variant.answer if reply == "gold" else reply) if variant.format == "open" else ""
    asked = []

    async def features(_, task, response, by_rules, cut_off):
        asked.append(response)
        return {"judge": 10 if "fine" in response else -10}

    def scored(name):
        asked.clear()
        run = formatmix.evaluate(corpus, lambda prompts: [*map(replies.get, prompts)], tmp_path / name, lazy=lazy)
        return run.metrics["formats"]["open"]["value"], len(asked)

    monkeypatch.setattr(OnePassGrader, "features", features)
    sparing = scored("sparing")
    monkeypatch.setattr(OnePassGrader, "is_slow", False)
    # Half of the replies are uncertain. Lazy asking leaves out every third reply that could not matter.
    assert scored("whole") == (0.5, 80 if lazy else 96)
    assert sparing == (0.5, 80 if lazy else 68)


def test_without_the_judge_the_default_is_the_rules_and_the_headline_a_range(defaults, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(embedded, "REPOSITORY", "./nowhere/at/all")
    corpus = sum_corpus(tmp_path / "corpus", test=20)
    replies = [
        {"id": one.id, "reply": one.answer if one.format in ("mcq", "tf") else "Some large amount"}
        for one in corpus.variants()
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, replies)))
    command = ["eval", corpus.path, "--from-log", tmp_path / "log.jsonl", "--out", tmp_path / "run"]
    result = cli(*command)
    assert (result.code, "the rules grade alone" in result.err) == (0, True)
    assert "solves 0.0 to 100.0% of 20 items" in result.out.splitlines()[0]
    refused = cli(*command, "--judge", "embedded")
    assert (refused.code, "--judge none" in refused.err) == (2, True)


def test_the_variable_takes_no_model(monkeypatch):
    monkeypatch.setenv("FORMATMIX_JUDGE", "qwen")
    with pytest.raises(formatmix.InputError, match="must be embedded or none"):
        formatmix.grade([SUPPLY | {"response": "x"}])


@pytest.mark.parametrize(
    ("free", "chosen", "expected"),
    [((2, 30), None, "cuda:1"), ((2, 3), None, "cpu"), ((2, 30), "cuda:0", "cpu"), ((30, 30), "cpu", "cpu")],
)
def test_the_judge_takes_a_gpu_only_where_it_fits(monkeypatch, free, chosen, expected):
    monkeypatch.setattr(hardware, "_gpus", lambda: 2)
    monkeypatch.setattr(hardware, "_free_bytes", lambda device: free[int(device[-1])])
    assert hardware.roomiest_device(8, within=chosen) == expected


@pytest.mark.slow
def test_the_real_judge_credits_other_words_in_three_languages(defaults):
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache(embedded.REPOSITORY, "model.safetensors.index.json"):
        pytest.skip("the judge's 6 GB of weights have not been downloaded")
    water = {
        "format": "open",
        "question": "Was tut Wasser bei 100 Grad?",
        "answer": "Es siedet",
        "lang": "de",
    }
    lines = [
        SUPPLY | {"response": "It becomes cheaper."},
        SUPPLY | {"response": "It becomes dearer."},
        FINES | {"response": "这是违法的，老师无权收钱"},
        FINES | {"response": "值得推广"},
        water | {"response": "Dann fängt das Wasser an zu kochen."},
        water | {"response": "Dann wird das Wasser zu Eis."},
    ]
    assert [line["outcome"] for line in formatmix.grade(lines)] == ["correct", "incorrect"] * 3
