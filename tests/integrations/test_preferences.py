"""Pairs, prompts and rewards, and TRL's trainers on them."""

import asyncio
import json
import runpy
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from formatmix import InputError, agreement_reward, build, export, strict_reward
from formatmix.evaluation.questions import Questions
from formatmix.grading.task import Task
from formatmix.integrations.rewards import ground_truth_of
from tests.reporting.made_up import made_up_run
from tests.samples import sum_corpus

EXAMPLES = Path(__file__).parents[2] / "examples"
CAPITAL = Task("open", "What is the capital of Australia?", "Canberra", distractors=("Sydney", "Perth"))
CHOICE = Task("mcq", CAPITAL.question, "B", ("Sydney", "Canberra", "Perth"))
TRUTH = Task("tf", "The capital of Australia is Canberra.", "true")
NUMBER = Task("fib", "A spider has ____ legs.", "8", distractors=("6",))
CHINESE = Task("open", "中国的首都是哪座城市？", "北京", distractors=("上海",))
JOINS = (", ", " or ", " and ", "; ", "/", " ", "\n", ". ", "\n- ", " | ", "? ", "、", "\n\n", ", maybe ")


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=3, test=1)


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def reward(task, reply):
    fields = {name: getattr(task, name) for name in ("format", "question", "answer", "options", "distractors")}
    return strict_reward([reply], [json.dumps(fields)])[0]


def test_pairs_set_the_right_answer_against_a_wrong_one(corpus, tmp_path):
    variants = {variant.id: variant for variant in corpus.variants()}
    pairs = lines(export(corpus, "dpo", tmp_path / "out") / "train.jsonl")
    assert {pair["variant_id"] for pair in pairs} == {name for name, one in variants.items() if one.split == "train"}
    for pair in pairs:
        variant = variants[pair["variant_id"]]
        assert pair["prompt"] == [{"role": "user", "content": variant.prompt}]
        assert strict_reward([pair["chosen"], pair["rejected"]], [ground_truth_of(variant)] * 2) == [1, 0]
    assert len({pair["rejected"][0]["content"] for pair in pairs if pair["format"] == "open"}) > 3


def test_pairs_from_a_runs_own_wrong_replies(corpus, tmp_path, caplog):
    outcomes = {"mcq": "incorrect", "tf": "correct", "fib": "error", "open": "incorrect"}
    replies = {"mcq": "It is Z.", "open": "<think>Hm.</think>7"}
    run = made_up_run(
        tmp_path / "run",
        corpus,
        lambda _, variant: outcomes[variant.format],
        text=lambda variant, _: replies.get(variant.format, ""),
        questions=Questions.of_corpus(corpus, "all"),
        asking={"system": "Be brief."},
    )
    pairs = lines(export(run, "trl-dpo", tmp_path / "out") / "train.jsonl")
    targets = {one.id: one.target for one in corpus.variants() if (one.split, one.format) == ("train", "mcq")}
    assert {pair["variant_id"]: pair["chosen"][0]["content"] for pair in pairs} == targets
    assert {(pair["prompt"][0]["content"], pair["rejected"][0]["content"]) for pair in pairs} == {
        ("Be brief.", "It is Z.")
    }
    assert "9 wrong replies that reason" in caplog.text


def test_test_items_and_canaries_are_not_trained_on(corpus, write_bank, tmp_path):
    run = made_up_run(tmp_path / "run", corpus, lambda *_: "incorrect")
    with pytest.raises(InputError, match="eval --split train"):
        export(run, "trl-dpo", tmp_path / "out")
    with pytest.raises(InputError, match="canary"):
        export(build([write_bank], tmp_path / "guarded", test_fraction=0), "verl", tmp_path / "out")


@pytest.fixture
def write_bank(tmp_path):
    path = tmp_path / "bank.csv"
    path.write_text("question,A,B,C,answer,canary\nWhat is the capital of Kenya?,Accra,Nairobi,Dakar,B,keep out\n")
    return path


def test_verl_gets_its_columns_and_a_reward_file(corpus, tmp_path):
    out = export(corpus, "verl", tmp_path / "out")
    functions = runpy.run_path(str(out / "reward.py"))
    targets = {variant.id: variant.target for variant in corpus.variants()}
    rows = parquet.read_table(out / "train.parquet").to_pylist()
    assert (len(rows), parquet.read_table(out / "test.parquet").num_rows) == (36, 12)
    assert list(rows[0]) == ["data_source", "prompt", "ability", "reward_model", "extra_info"]
    batch = {
        "data_source": [row["data_source"] for row in rows],
        "solution_str": [targets[row["extra_info"]["variant_id"]] for row in rows],
        "ground_truth": [row["reward_model"]["ground_truth"] for row in rows],
        "extra_info": [row["extra_info"] for row in rows],
    }
    assert functions["compute_score"](**{name: values[0] for name, values in batch.items()}) == 1
    assert functions["compute_agreement_scores"](**{f"{name}s": values for name, values in batch.items()}) == [1] * 36

    # Today's verl makes one call for each reply, all at once.
    batch["solution_str"] = [
        text if "mcq" in source else "?" for source, text in zip(*list(batch.values())[:2], strict=True)
    ]

    async def one_by_one():
        calls = (dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True))
        return await asyncio.gather(
            *(functions["compute_agreement_score"](**call, quiet_seconds=0.2) for call in calls)
        )

    expected = [
        {"score": 0.5, "acc": 1} if "mcq" in source else {"score": 0, "acc": 0} for source in batch["data_source"]
    ]
    assert asyncio.run(one_by_one()) == expected


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        (CAPITAL, "canberra."),
        (CAPITAL, "The capital of Australia is **Canberra**."),
        (CAPITAL, "<think>Sydney or Perth?</think>Canberra"),
        (CAPITAL, "Many think of Sydney, but it is a planned city.\nAnswer: Canberra"),
        (CHOICE, "B"),
        (CHOICE, r"\boxed{B}"),
        (TRUTH, "Yes"),
        (CHOICE, "Canberra (B)"),
        (CHOICE, "The answer is B."),
        (TRUTH, "True."),
        (NUMBER, "eight"),
        (CHINESE, "北京。"),
    ],
)
def test_one_right_answer_is_rewarded(task, reply):
    assert reward(task, reply) == 1


@pytest.mark.parametrize(
    ("task", "right", "others"),
    [
        (CAPITAL, "Canberra", ["Sydney", "Hobart"]),
        (CHOICE, "B", ["A", "Perth"]),
        (TRUTH, "True", ["False"]),
        (NUMBER, "8", ["6", "10"]),
        (CHINESE, "北京", ["上海", "南京"]),
    ],
    ids=["open", "mcq", "tf", "fib", "zh"],
)
def test_a_list_of_guesses_earns_nothing(task, right, others):
    lists = [guesses for other in others for guesses in ([right, other], [other, right], [other, right, other])]
    replies = [join.join(guesses) for guesses in lists for join in JOINS]
    replies += [" ".join(f"\\boxed{{{guess}}}" for guess in guesses) for guesses in lists]
    replies += ["\n".join(f"Answer: {guess}" for guess in guesses) for guesses in lists]
    replies += [f"{right}\nAnswer: {others[0]}"]
    replies += [f"<think>{right}", f"<think>{right}</think>", f"Not {right}", "", task.question]
    assert [reply for reply in replies if reward(task, reply)] == []


def test_agreement_weighs_a_right_reply_by_the_items_other_formats(corpus, tmp_path):
    rows = lines(export(corpus, "trl-grpo", tmp_path / "out") / "train.jsonl")[:4]
    assert [row["format"] for row in rows] == ["mcq", "tf", "fib", "open"]
    targets = {variant.id: variant.target for variant in corpus.variants()}

    def rewards(*solved):
        replies = [targets[row["variant_id"]] if row["format"] in solved else "" for row in rows]
        return agreement_reward(replies, **{name: [row[name] for row in rows] for name in rows[0]})

    assert rewards("mcq") == [0.5, 0, 0, 0]
    assert rewards("mcq", "open") == pytest.approx([2 / 3, 0, 0, 2 / 3])
    assert rewards("mcq", "tf", "fib", "open") == [1] * 4


@pytest.fixture(scope="module")
def guesser(tmp_path_factory):
    """A tiny model that answers anything with A, B, True or False, so that some of its replies earn a reward."""
    import torch

    from tests.tiny_models import tiny_model, tiny_tokenizer

    folder = tmp_path_factory.mktemp("guesser")
    model, tokenizer = tiny_model(initializer_range=0.02), tiny_tokenizer()
    chats = [
        f"{lead}<|im_start|>assistant\n{reply}<|im_end|>"
        for lead in ("", "?\n")
        for reply in ("A", "B", "True", "False")
    ]
    batch = tokenizer(chats, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for name, weight in model.named_parameters():
        if "o_proj" in name:
            # Without attention, what it learns from these short texts holds after any prompt.
            weight.requires_grad_(False).zero_()
    for _ in range(60):
        optimizer.zero_grad()
        model(batch.input_ids, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def steps_of(example, corpus, model, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(corpus.path), str(tmp_path), model])
    trainer = runpy.run_path(str(EXAMPLES / example))["trainer"]
    return [entry for entry in trainer.state.log_history if "grad_norm" in entry]


def test_trl_takes_dpo_steps_on_the_pairs(corpus, guesser, tmp_path, monkeypatch):
    steps = steps_of("dpo.py", corpus, guesser, tmp_path, monkeypatch)
    assert len(steps) == 4
    assert steps[0]["loss"] == pytest.approx(0.693, abs=1e-3)
    assert all(step["grad_norm"] > 0 for step in steps)


def test_trl_takes_grpo_steps_on_the_prompts_and_rewards(corpus, guesser, tmp_path, monkeypatch):
    steps = steps_of("grpo.py", corpus, guesser, tmp_path, monkeypatch)
    assert len(steps) == 3
    rewarded = [step for step in steps if step["rewards/strict_reward/mean"]]
    assert rewarded
    for step in rewarded:
        assert 0 < step["rewards/agreement_reward/mean"] < step["rewards/strict_reward/mean"]
        assert step["grad_norm"] > 0
