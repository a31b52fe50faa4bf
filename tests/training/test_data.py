import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.core.errors import InputError
from formatmix.pretrained.chat import Chat
from formatmix.storage.folders import Mix
from formatmix.training.data import TrainingSet, divide
from formatmix.training.recipe import Recipe, learning_rate_factor
from tests.tiny_models import published_template, tiny_tokenizer
from tests.training.rows import ROWS, row, write_mix

pytestmark = pytest.mark.slow


def training_set(folder, rows=ROWS, context=None, max_length=None):
    return TrainingSet(Mix(write_mix(folder, rows)), Chat(tiny_tokenizer()), context=context, max_length=max_length)


def test_each_epoch_holds_every_row_once_in_an_order_that_follows_the_seed(tmp_path):
    data = training_set(tmp_path)
    batches = data.batches(size=4, epochs=2, seed=0)
    assert [len(batch) for batch in batches] == [4, 4, 1, 4, 4, 1]
    first, second = ([number for batch in half for number in batch] for half in (batches[:3], batches[3:]))
    assert sorted(first) == sorted(second) == list(range(9))
    assert first != second
    assert batches == data.batches(4, 2, seed=0) != data.batches(4, 2, seed=1)


def test_an_items_statements_share_a_step_and_their_repeats_do_not(tmp_path):
    named = [
        {"item_id": f"{item}", "variant_id": f"{item}/{side}", "format": "tf"} for item in range(8) for side in "ab"
    ]
    rows = [ROWS[0].model_copy(update=names) for names in named] * 2
    batches = training_set(tmp_path, rows).batches(size=2, epochs=1, seed=0)
    assert sorted(batches) == [[first, first + 1] for first in range(0, 32, 2)] != batches


def test_tokens_are_counted_by_format(tmp_path):
    # The template adds 20 tokens, the last of which ends the reply.
    summary = training_set(tmp_path, [row("abc", "B", format="mcq"), row("ab", "four"), row("a", "two")]).summary()
    assert summary["tokens_by_format"] == {"mcq": 24, "open": 50}
    assert summary["target_tokens_by_format"] == {"mcq": 2, "open": 9}


def test_a_row_too_long_for_the_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"1 row\(s\) are too long for the model's 100 tokens; tf/Is iron"):
        training_set(tmp_path, context=100)


def test_rows_are_left_out_only_on_request_and_are_counted(tmp_path, caplog):
    summary = training_set(tmp_path, context=100, max_length=100).summary()
    assert (summary["rows"], summary["rows_left_out"]) == (8, {"tf": 1})
    assert "left out 1 row(s)" in caplog.text
    with pytest.raises(InputError, match="no row within --max-length 5"):
        training_set(tmp_path, max_length=5)


def test_a_row_without_a_reply_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"open/Anyone there\? has no reply"):
        training_set(tmp_path, [row("Anyone there?")])


@given(st.lists(st.integers(0, 300), max_size=30), st.integers(1, 1000), st.integers(1, 4))
def test_dividing_a_batch_keeps_every_example_and_gives_each_process_as_many_runs(more, budget, processes):
    costs = [1, *more]
    runs = divide(list(enumerate(costs)), budget, processes)
    assert [number for run in runs for number in run] == list(range(len(costs)))
    assert len(runs) % processes == 0
    assert all(sum(costs[number] for number in run) <= budget + max(costs) for run in runs)


@given(st.integers(1, 500))
def test_the_rate_reaches_its_peak_and_no_step_is_wasted(steps):
    shares = [learning_rate_factor(step, steps) for step in range(steps)]
    assert max(shares) == 1
    assert min(shares) > 0


@pytest.mark.parametrize("field", [{"epochs": 0}, {"rank": -1}, {"learning_rate": float("nan")}, {"parallel": "zero"}])
def test_a_recipe_names_the_flag_that_is_out_of_range(field):
    with pytest.raises(InputError, match="--" + next(iter(field)).replace("_", "-")):
        Recipe(**field)


@pytest.mark.parametrize(
    ("thinking", "reply", "warns"), [(None, "B", True), (False, "B", False), (None, "<think>Not A.</think>B", False)]
)
def test_teaching_a_thinking_model_not_to_think_is_warned_of(thinking, reply, warns, tmp_path, caplog):
    chat = Chat(tiny_tokenizer(published_template("qwen3")), thinking=thinking)
    TrainingSet(Mix(write_mix(tmp_path, [row("Q", reply)])), chat, context=None, max_length=None)
    assert ("--no-thinking" in caplog.text) == warns
