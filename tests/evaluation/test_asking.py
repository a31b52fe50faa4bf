import json

import pytest

import formatmix
from formatmix.core.errors import InputError
from formatmix.evaluation.evaluate import settings_of_run
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import write_folder
from tests.samples import sum_corpus, sum_item, sum_variants
from tests.scripted_server import ScriptedServer


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=6, test=3)


@pytest.fixture
def server():
    with ScriptedServer(lambda model, prompt: "A") as scripted:
        yield scripted


@pytest.fixture
def ask(corpus, server, tmp_path):
    return lambda out="run", **settings: formatmix.evaluate(corpus, server.spec(), tmp_path / out, **settings)


def shots_of(request):
    return [message["content"] for message in request.body["messages"][:-1] if message["role"] == "user"]


def test_shots_are_training_items_in_the_prompts_format_and_are_shared(ask, corpus, server):
    run = ask(system="Be brief.", shots=4)
    by_prompt = {variant.prompt: variant for variant in corpus.variants()}
    for request in server.requests:
        assert request.body["messages"][0] == {"role": "system", "content": "Be brief."}
        shots, asked = [by_prompt[shot] for shot in shots_of(request)], by_prompt[request.prompt]
        assert [(shot.split, shot.format) for shot in shots] == [("train", asked.format)] * 4
        answers = [message["content"] for message in request.body["messages"][2:-1:2]]
        assert answers == [shot.target for shot in shots]
        if asked.format == "tf":
            assert answers.count("True") == 2
    assert len({json.dumps(request.body["messages"][:-1]) for request in server.requests}) == 4
    assert run.manifest.settings["asking"] == {"system": "Be brief.", "shots": 4}


def test_an_example_without_reasoning_is_not_asked_to_reason(ask, corpus, server):
    ask(shots=2, reason=True)
    targets = {variant.prompt: variant.target for variant in corpus.variants()}
    for request in server.requests:
        answers = [message["content"] for message in request.body["messages"][1::2]]
        assert answers == [targets[shot] for shot in shots_of(request)]
        assert '"Answer:"' in request.prompt


def test_no_shot_is_the_item_asked_or_of_its_group(server, tmp_path):
    items = [sum_item(number, "train").model_copy(update={"group": str(number // 2)}) for number in range(8)]
    variants = [variant for item in items for variant in sum_variants(item)]
    write_folder(tmp_path / "c", CorpusManifest(), {"items.jsonl": items, "variants.jsonl": variants})
    formatmix.evaluate(tmp_path / "c", server.spec(), tmp_path / "run", split="train", shots=3)
    group = {variant.prompt: int(variant.item_id[-1]) // 2 for variant in variants}
    assert len(server.requests) == 96
    for request in server.requests:
        assert sorted(group[prompt] for prompt in (*shots_of(request), request.prompt)) == [0, 1, 2, 3]


def test_each_way_of_asking_is_its_own_request_and_the_runs_compare(ask, server):
    ways = [{}, {"system": "Hello."}, {"shots": 1}, {"reason": True}, {"temperature": 0.5}, {"thinking": False}]
    runs = [ask(str(number), **way) for _ in range(2) for number, way in enumerate(ways)]
    assert len(server.requests) == 36 * len(ways)
    assert len(formatmix.compare(runs[: len(ways)])["pairs"]) == len(ways) - 1


def test_reasoning_replaces_the_instruction_and_has_room(ask, corpus, server):
    server.reply = lambda model, prompt: "It is near 6000, so not 7000.\nAnswer: 6006"
    run = ask(reason=True)
    assert {request.body["max_tokens"] for request in server.requests} == {1024}
    assert {request.prompt for request in server.requests} == {variant.prompt for variant in run.variants()}
    assert all('"Answer:"' in variant.prompt and "only" not in variant.prompt for variant in run.variants())
    assert run.metrics["formats"]["open"]["value"] == pytest.approx(1 / 3)


def test_samples_are_asked_apart_and_survive_regrading(ask, corpus, server, tmp_path):
    run = ask(samples=3, reason=True)
    assert [response.sample for response in run.responses()] == [0, 1, 2] * 36
    assert {request.body["temperature"] for request in server.requests} == {1.0}
    assert len(server.requests) == 3 * len({variant.prompt for variant in run.variants()})
    again = formatmix.evaluate_log(corpus, run, tmp_path / "again")
    assert again.manifest.files == run.manifest.files
    assert (settings_of_run(again).samples, settings_of_run(again).reason) == (3, True)


def test_own_templates_by_format_paraphrase_and_language(ask, server, tmp_path):
    (tmp_path / "own.toml").write_text(r"""
        MCQ = "Q: {question}\n{options}\nA:"
        open = ['Put it in \boxed{answer}.', "{instruction} Please."]
        fib = "never used"
        [en]
        fib = "In English."
        [de]
        fib = "Auf\tDeutsch."
    """)
    prompts = {variant.id: variant.prompt for variant in ask(instructions=tmp_path / "own.toml").variants()}
    assert prompts["sums-6/mcq/0"].startswith("Q: What is 1006 plus 5000?\nA. ")
    assert prompts["sums-6/open/0"] == "What is 1006 plus 5000?\nPut it in \\boxed{answer}."
    assert prompts["sums-6/open/1"] == "What is 1006 plus 5000?\nReply briefly. Please."
    assert prompts["sums-6/fib/2"] == "1006 plus 5000 is ____.\nIn English."
    assert prompts["sums-6/tf/0"].endswith("Is this true or false?")


@pytest.mark.parametrize(
    ("settings", "template", "cause"),
    [
        ({"shots": 7}, None, "the corpus has 6"),
        ({"samples": 2, "temperature": 0}, None, "temperature 0"),
        ({"samples": 2, "lazy": True}, None, "--lazy"),
        ({"temperature": float("nan")}, None, "--temperature"),
        ({"sytem": "Hello."}, None, "Did you mean system"),
        ({}, 'essay = "Write."', "not one of the formats"),
        ({}, 'mcq = "{question} {choices}"', "{choices} is none of"),
        ({}, 'mcq = "{question}"', "needs {options}"),
        ({}, '[chinese]\nmcq = "Pick one."', "is not a language code"),
        ({}, '[cn]\nmcq = "Pick one."', "is not a language code"),
        ({}, r'open = "Put it in \boxed{}."', "boxed as a control character"),
        ({}, r'open = ["Be brief.", "Use \frac{a}{b}."]', "frac as a control character"),
        ({}, r'en.open = "Use \text{words}."', "text as a control character"),
        ({}, "mcq = 3", "a text or a list"),
    ],
)
def test_bad_settings_are_refused_before_any_request(ask, server, tmp_path, settings, template, cause):
    if template:
        (tmp_path / "own.toml").write_text(template)
        settings = {"instructions": tmp_path / "own.toml"}
    with pytest.raises(InputError, match=cause):
        ask(**settings)
    assert not server.requests
    assert not (tmp_path / "run").exists()
