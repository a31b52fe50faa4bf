import json
import re
from itertools import pairwise

import pyarrow
import pytest
from pyarrow import parquet

from formatmix.augmenting import augment as augment_module
from formatmix.augmenting import expanding
from formatmix.augmenting.augment import augment
from formatmix.banks import BUNDLED, Layout, read_items
from formatmix.chats.layouts import messages_of
from formatmix.core.errors import IncompleteError, InputError
from tests.corpus.scripted_pool import ScriptedPool
from tests.scripted_server import ScriptedServer, status

ITEMS = read_items([BUNDLED], Layout()).items[::6][:50]
SYSTEM = "You are Ada, a patient tutor."


def quiz(item):
    options = "\n".join(f"{letter}. {option}" for letter, option in zip("ABCD", item.options, strict=True))
    return f"Question: {item.question}\n{options}\nAnswer with the letter."


def openai(prompt, reply, system=SYSTEM):
    turns = (("system", system), ("user", prompt), ("assistant", reply))
    return {"messages": [{"role": role, "content": text} for role, text in turns]}


def sharegpt(prompt, reply):
    return {"system": SYSTEM, "conversations": [{"from": "human", "value": prompt}, {"from": "gpt", "value": reply}]}


def trl(prompt, reply):
    *asking, answering = openai(prompt, reply)["messages"]
    return {"prompt": asking, "completion": [answering]}


def plain(prompt, reply):
    return {"prompt": prompt + "\n", "completion": reply}


def alpaca(prompt, reply):
    instruction, _, rest = prompt.partition("\n")
    return {"system": SYSTEM, "instruction": instruction, "input": rest, "output": reply}


def training_rows(layout=openai, items=ITEMS):
    """Exam rows and ordinary rows in turn."""
    exchanges = [
        exchange
        for number, item in enumerate(items)
        for exchange in ((quiz(item), item.answer), (f"Write a haiku about room {number}.", "Dust on the sill."))
    ]
    return [layout(*exchange) | {"id": f"r{at}", "meta": {"weight": 0.5}} for at, exchange in enumerate(exchanges)]


def write(path, rows):
    if path.suffix == ".parquet":
        parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    else:
        path.write_text(json.dumps(rows, indent=2) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))
    return path


def read(path):
    if path.suffix == ".parquet":
        return [
            {key: value for key, value in row.items() if value is not None}
            for row in parquet.read_table(path).to_pylist()
        ]
    text = path.read_text("utf-8")
    return json.loads(text) if path.suffix == ".json" else list(map(json.loads, text.splitlines()))


def sources(path):
    return {row["formatmix"]["source_row"] for row in read(path) if "formatmix" in row}


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "train.jsonl", training_rows())


@pytest.mark.parametrize("ending", [".jsonl", ".json", ".parquet"])
@pytest.mark.parametrize("layout", [openai, sharegpt, trl, plain, alpaca])
def test_every_row_stays_and_added_rows_have_their_sources_layout_and_fields(tmp_path, layout, ending):
    rows = training_rows(layout, ITEMS[::5])
    done = augment(write(tmp_path / f"train{ending}", rows), tmp_path / f"out{ending}")
    written = read(done.path)
    assert [row for row in written if "formatmix" not in row] == rows
    assert (done.found.count, done.expanded.count, done.added) == (10, 3, {"tf": 3, "fib": 3, "open": 3})
    for before, row in pairwise(written):
        if origin := row.get("formatmix"):
            source, item = rows[origin["source_row"] - 1], ITEMS[::5][origin["source_row"] // 2]
            assert row.keys() - {"formatmix"} == source.keys()
            assert row["id"] == source["id"] == before["id"] and row["meta"] == source["meta"]
            *system, prompt, reply = messages_of(row)
            assert system == list(messages_of(source)[:-2])
            assert not re.search(r"letter|\nA\. ", prompt.content)
            answer = item.gold.lower().removeprefix("the ")
            assert origin["format"] == "tf" or answer in reply.content.lower()


def test_original_lines_are_written_as_they_were_read(tmp_path):
    lines = ['{"completion":"\\u00e9\\ud83d",  "prompt":"x", "score":1.50}', '{"text": "another layout"}', "7"]
    (tmp_path / "train.jsonl").write_text("\r\n".join(lines))
    done = augment(tmp_path / "train.jsonl", tmp_path / "out.jsonl")
    assert done.path.read_text().splitlines() == lines
    assert sum(rows.count for rows in done.unread.values()) == 2


def test_the_choice_follows_the_seed_and_not_the_batches_and_a_larger_share_keeps_a_smaller(
    file, tmp_path, monkeypatch
):
    def chosen(name, **how):
        return sources(augment(file, tmp_path / f"{name}.jsonl", **how).path)

    usual = chosen("usual")
    assert len(usual) == 15 and usual < chosen("larger", fraction=0.6) and usual != chosen("seed", seed=1)
    monkeypatch.setattr(expanding, "_BATCH_SIZE", 4)
    assert chosen("batched") == usual


def test_a_question_that_cannot_be_expanded_gives_its_place_to_another_and_is_reported(cli, tmp_path):
    rows = [
        openai("Which of these is NOT a fish?\nA. cod\nB. cow\nC. eel", "B"),
        openai(quiz(ITEMS[0]), ITEMS[0].answer, system="Reply with one letter and nothing else."),
        openai(quiz(ITEMS[1]), ITEMS[1].answer) | {"note": "canary GUID 0"},
        openai(quiz(ITEMS[2]), ITEMS[2].answer) | {"images": ["map.png"]},
        openai(quiz(ITEMS[3]), "A or B"),
        *[openai(quiz(ITEMS[4]), ITEMS[4].answer)] * 3,
        openai(quiz(ITEMS[5]), ITEMS[5].answer),
    ]
    shown = cli("augment", write(tmp_path / "train.jsonl", rows), "--fraction", 0.25, "--out", tmp_path / "out.jsonl")
    # A repeat is expanded only after every distinct question.
    assert sources(tmp_path / "out.jsonl") == {6, 9}
    assert "Found 8 multiple-choice questions in 9 rows" in shown.out and "Expanded 2 of them" in shown.out
    for said in ("asks for a letter", "canary", "image", "does not pick one option", f"row 2: {ITEMS[0].question}"):
        assert said in shown.out
    assert "only 4 of the 8" in cli("augment", tmp_path / "train.jsonl", "--fraction", 1, "--out", tmp_path / "all").err


def test_rows_that_leak_a_benchmark_are_left_out_and_listed(cli, tmp_path):
    tested = [{"question": item.question, "options": item.options, "answer": item.answer} for item in ITEMS[:3]]
    rows = training_rows(items=ITEMS[2:12])
    rows.append(openai(f"My son asks: {ITEMS[0].question}", ITEMS[0].gold) | {"id": "chat"})
    rows.append(
        {"id": "tool", "messages": [{"role": "user", "content": ITEMS[1].question}, {"role": "tool", "content": ""}]}
    )
    how = ("--exclude", write(tmp_path / "exam.jsonl", tested), "--fraction", 1, "--out", tmp_path / "out.jsonl")
    assert "hold a benchmark's item: 3" in cli("augment", write(tmp_path / "train.jsonl", rows), *how).out
    listed = read(tmp_path / "out.jsonl.excluded")
    assert [(entry["row"], entry["id"], entry["bank"]) for entry in listed] == [
        (1, "r0", "exam"),
        (21, "chat", "exam"),
        (22, "tool", "exam"),
    ]
    assert {row["id"] for row in read(tmp_path / "out.jsonl")} == {row["id"] for row in rows[1:20]}


def sums(count):
    return [openai(f"What is the sum of {n} and 500?\nA. {n + 500}\nB. {n + 600}", "A") for n in range(10, 10 + count)]


def adder(_, prompt):
    """Right in every format, except that it picks no option where the first number is 12 or 17."""
    number = int(re.search(r"\b1\d\b", prompt)[0])
    if re.search(r"(?i)\btrue\b", prompt):
        return str(str(number + 500) in prompt)
    if "letter" in prompt:
        return "No idea" if number in (12, 17) else re.search(rf"([AB])\. {number + 500}", prompt)[1]
    return f"It is {number + 500}."


def test_with_a_model_the_least_consistent_questions_are_expanded(cli, tmp_path):
    path, out = write(tmp_path / "train.jsonl", sums(10)), tmp_path / "out.jsonl"
    with ScriptedServer(adder) as server:
        command = ("augment", path, "--model", server.spec(), "--strategy", "targeted", "--fraction", 0.2, "--out", out)
        assert re.search(r"about 1[23]\d calls", cli(*command, "--dry-run").err)
        assert not server.requests and not out.exists()
        assert cli(*command).code == 0
    assert sources(out) == {3, 8}
    replies = [row["messages"][-1]["content"] for row in read(out) if row.get("formatmix", {}).get("source_row") == 3]
    assert [reply for reply in replies if "512" not in reply] in (["True", "False"], ["False", "True"])
    assert len(replies) == 4


def test_failed_calls_write_nothing_and_a_repeat_finishes(tmp_path):
    path, out, broken = write(tmp_path / "train.jsonl", sums(8)), tmp_path / "out.jsonl", {"17"}
    with ScriptedServer(
        lambda model, prompt: status(400) if broken & set(prompt.split()) else adder(model, prompt)
    ) as server:
        with pytest.raises(IncompleteError, match="Nothing was written"):
            augment(path, out, model=server.spec(), fraction=1)
        assert not out.exists()
        broken.clear()
        asked = len(server.requests)
        assert augment(path, out, model=server.spec(), fraction=1).expanded.count == 8
    assert len(server.requests) - asked == 2


def test_a_pool_is_paid_only_for_the_rows_that_are_expanded(cli, tmp_path):
    path, out = write(tmp_path / "train.jsonl", sums(10)), tmp_path / "out.jsonl"
    with ScriptedPool() as pool:
        assert "in all: 45 calls" in cli("augment", path, "--out", out, *pool.flags(), "--dry-run").err
        assert cli("augment", path, "--out", out, *pool.flags()).code == 0
    assert len(pool.requests) == 45 and len(sources(out)) == 3


def test_bad_input_is_refused_and_no_file_is_lost(file, tmp_path):
    before, out = file.read_bytes(), augment(file, tmp_path / "out.jsonl").path
    for source, target, how, cause in [
        (file, file, {"overwrite": True}, "never changed"),
        (file, out, {}, "--overwrite"),
        (file, tmp_path, {}, "is a folder"),
        (file, tmp_path / "out.parquet", {}, "cannot end in .parquet"),
        (out, tmp_path / "new.jsonl", {}, "was added by `augment`"),
        (write(tmp_path / "bank.jsonl", [{"question": "?"}]), tmp_path / "new.jsonl", {}, "holds no conversation"),
        (file, tmp_path / "new.jsonl", {"fraction": 30}, "--fraction"),
        (file, tmp_path / "new.jsonl", {"strategy": "targeted"}, "--model"),
    ]:
        with pytest.raises(InputError, match=cause):
            augment(source, target, **how)
    assert file.read_bytes() == before and not (tmp_path / "new.jsonl").exists()


def test_the_new_field_comes_early_where_the_exam_rows_come_late(tmp_path, monkeypatch):
    monkeypatch.setattr(augment_module, "_BYTES_THAT_SET_THE_COLUMNS", 1000)
    rows = [openai("Hello", "Hi")] * 20 + sums(2)
    written = read(augment(write(tmp_path / "train.jsonl", rows), tmp_path / "out.jsonl", fraction=1).path)
    assert ["formatmix" in row for row in written] == [True] * 3 + [False] * 22 + [True] * 3


@pytest.mark.slow
def test_trl_trains_on_the_result(file, tmp_path):
    library = pytest.importorskip("trl")
    from datasets import load_dataset

    from tests.tiny_models import tiny_model, tiny_tokenizer

    done = augment(file, tmp_path / "out.jsonl")
    data = load_dataset("json", data_files=str(done.path), split="train", cache_dir=str(tmp_path / "datasets"))
    how = library.SFTConfig(
        str(tmp_path / "model"), use_cpu=True, bf16=False, max_steps=2, report_to=[], save_strategy="no"
    )
    trainer = library.SFTTrainer(tiny_model(), how, train_dataset=data, processing_class=tiny_tokenizer())
    assert len(trainer.train_dataset) == 100 + done.added.total() == 145
    assert trainer.train().training_loss > 0
