"""The cause `item`, from the replies of several models through the real grader."""

import pytest

from formatmix.comparison.compare import compare
from formatmix.core.hashing import draw
from formatmix.core.records import LETTERS
from formatmix.evaluation.evaluate import evaluate
from tests.samples import sum_corpus

SIZE = 60


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("suspect") / "corpus", test=SIZE)


@pytest.fixture
def diagnosed(corpus, tmp_path):
    """Each model's points by cause. `belief(model, item number, format)` is the option that it takes to be right."""
    items = {item.id: (number, item) for number, item in enumerate(corpus.items())}
    variants = {variant.prompt: variant for variant in corpus.variants()}

    def reply(name, belief, variant):
        number, item = items[variant.item_id]
        text = item.options[belief(name, number, variant.format)]
        if variant.format == "tf":
            return str(variant.question.endswith(f"is {text}."))
        # The models differ in their manners, as real ones do.
        return LETTERS[variant.options.index(text)] if variant.options else text + "." * (name == "two")

    def of(belief, names=("one", "two")):
        runs = []
        for name in names:

            def model(prompts, name=name):
                return [reply(name, belief, variants[prompt]) for prompt in prompts]

            model.__name__ = model.__qualname__ = name
            runs.append(evaluate(corpus, model, tmp_path / name, judges=["none"]))
        assert all(each["cause"] != "item" for run in runs for each in run.metrics["diagnosis"])
        arms = compare(runs)["arms"]
        return [{each["cause"]: each["points"]["value"] for each in arm["diagnosis"]} for arm in arms], arms

    return of


@pytest.mark.slow
@pytest.mark.parametrize("faulty", [6, 12, 24])
def test_items_that_no_model_solves_without_options_are_suspect(diagnosed, faulty):
    found, arms = diagnosed(lambda name, number, format: int(number < faulty and format == "open"))
    assert found == [{"item": pytest.approx(100 * faulty / SIZE)}] * 2
    assert set(arms[0]["diagnosis"][0]["examples"]) <= {f"sums-{number}" for number in range(faulty)}


def test_items_on_which_the_models_agree_on_another_answer_are_suspect(diagnosed):
    found, arms = diagnosed(lambda name, number, format: 2 * (number < 20))
    gap = 100 * (arms[0]["pass_any"]["value"] - arms[0]["pass_all"]["value"])
    assert gap > 0 and found[0] == {"item": pytest.approx(gap)}
    assert "Both models agree on the same wrong option in 20 items" in arms[0]["diagnosis"][0]["evidence"]


def test_models_that_fail_on_items_of_their_own_are_at_fault_themselves(diagnosed):
    found, _ = diagnosed(lambda name, number, format: int(format == "open" and draw(name, number) < 0.3))
    assert [list(points) for points in found] == [["recall"]] * 2


def test_models_that_seldom_produce_an_answer_cannot_accuse_an_item(diagnosed):
    def belief(name, number, format):
        return int(format == "open" and (number < 40 or (number < 56 and number % 2 == (name == "one"))))

    assert [list(points) for points in diagnosed(belief)[0]] == [["recall"]] * 2


def test_a_tuned_model_is_no_second_witness(diagnosed):
    found, _ = diagnosed(lambda name, number, format: int(number < 12 and format == "open"), names=("base", "two"))
    assert found == [{"recall": pytest.approx(20)}] * 2
