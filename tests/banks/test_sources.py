"""Folders, data sets, ids, the command, and the banks that really exist."""

import json
import zipfile
from collections import Counter
from contextlib import suppress
from itertools import combinations

import pytest
from rapidfuzz import fuzz

from formatmix.banks import BUNDLED, import_items, read_items
from formatmix.core.errors import InputError
from formatmix.core.text import identity
from formatmix.corpus.rules import rewrite
from formatmix.formats import UnfitError
from tests.banks.samples import CSV, EXPECTED, HEADER, RECORDS, ROWS, content, read
from tests.samples import sum_corpus


@pytest.mark.parametrize(
    ("file", "given", "source", "subject"),
    [
        ("mmlu/test/anatomy_test.csv", "mmlu/test/anatomy_test.csv", "mmlu", "anatomy"),
        ("mmlu/data/val/anatomy_val.csv", "mmlu", "mmlu", "anatomy"),
        ("cmmlu/test/arts.csv", "cmmlu/test", "cmmlu", "arts"),
        ("sciq/valid.csv", "sciq/valid.csv", "sciq", ""),
        ("downloads/quiz.csv", "downloads/quiz.csv", "quiz", "quiz"),
        ("ceval/law/val-00000-of-00001.csv", "ceval", "ceval", "law"),
    ],
)
def test_the_path_names_the_source_and_the_subject(write, tmp_path, file, given, source, subject):
    write(file, CSV)
    bank = read(tmp_path / given)
    assert (bank.items[0].source, bank.items[0].subject) == (source, subject)
    assert list(bank.inputs) == [file.removeprefix("downloads/")]


def test_a_folder_says_what_it_skips_and_cannot_read(write, cli, tmp_path):
    for name in ("good.csv", "README.md", "LICENSE.txt", ".hidden.csv", "~$open.xlsx", ".git/x.csv"):
        write(f"bank/{name}", CSV)
    write("bank/broken.json", "[")
    result = cli("import", tmp_path / "bank")
    assert (result.code, result.out.count("\n")) == (0, 2)
    for name in ("README.md", "LICENSE.txt", ".hidden.csv", "~$open.xlsx", ".git", "broken.json, line 1"):
        assert name in result.err
    assert "read 2 items; 1 bad record left out" in result.err


def test_every_named_source_must_give_items(write, tmp_path):
    good = write("good.csv", CSV)
    write("notes/README.md", "Notes")
    for other, cause in [("absent.csv", "does not exist"), ("notes", "holds no CSV"), (write("e.csv", ""), "is empty")]:
        with pytest.raises(InputError, match=cause):
            read_items([good, tmp_path / other])


def test_ids_follow_the_content_and_are_unique(write):
    paths = [write("a.csv", CSV), write("moved/b.jsonl", RECORDS), write("c.xlsx", {"s": [HEADER, *ROWS]})]
    alone = [[item.id for item in read(path).items] for path in paths]
    assert alone[0] == alone[1] == alone[2]
    other = write("other.csv", "question,A,B,answer\nNew?,x,y,A\n")
    together = [item.id for item in read_items([other, *paths, paths[0]]).items]
    assert together[1:3] == alone[0]
    assert len(set(together)) == len(together) == 7


def test_our_own_files_read_back_unchanged(write, cli, tmp_path):
    tricky = {"question": "Q?", "options": ["A. A. x", "B. B. y"], "answer": "A", "canary": "c", "aliases": ["z"]}
    first = cli("import", write("a.jsonl", [*RECORDS, *RECORDS, tricky]), "--group-by", "answer").out
    assert cli("import", write("b.jsonl", first)).out == first
    corpus = sum_corpus(tmp_path / "corpus", train=2, test=2)
    assert import_items(corpus) == import_items(corpus.path / "items.jsonl") == list(corpus.items())


def test_out_replaces_only_an_earlier_import(write, cli, tmp_path):
    source, out = write("bank/a.jsonl", RECORDS), tmp_path / "bank" / "items.jsonl"
    printed = cli("import", source.parent).out
    for _ in range(2):
        assert cli("import", source.parent, "--out", out).out == ""
        assert out.read_text(encoding="utf-8") == printed
    for taken in (source, write("mine.jsonl", RECORDS)):
        before = taken.read_bytes()
        assert cli("import", source, "--out", taken).code == 2
        assert taken.read_bytes() == before


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return datasets


def test_data_sets_in_a_local_folder(write, tmp_path, datasets):
    card = "---\nconfigs:\n- config_name: sky\n  data_files:\n  - {split: val, path: v.csv}\n---\n"
    write("quiz/README.md", card)
    write("quiz/v.csv", CSV)
    spec = f"hf:{tmp_path}/quiz/sky"
    assert content(f"{spec}:val") == EXPECTED
    bank = read(spec)
    assert (bank.items[0].source, bank.items[0].subject, list(bank.inputs)) == ("quiz", "sky", ["hf:quiz/sky"])
    with pytest.raises(InputError, match="no split 'test', only val"):
        read(f"{spec}:test")
    with pytest.raises(InputError, match="neither a hub id nor"):
        read(f"hf:{tmp_path}/absent")

    numbered = datasets.Dataset.from_list([{**RECORDS[0], "answer": 1}])
    numbered = numbered.cast_column("answer", datasets.ClassLabel(names=list("ABCD")))
    numbered.save_to_disk(tmp_path / "saved")
    numbered.to_parquet(tmp_path / "a.parquet")
    for source in (f"hf:{tmp_path}/saved", tmp_path / "saved", tmp_path / "a.parquet"):
        assert content(source) == EXPECTED[:1]


def test_every_config_is_read_when_none_is_named(write, tmp_path, datasets):
    config = "- config_name: {0}\n  data_files:\n  - {{split: val, path: {0}.csv}}\n"
    write("exam/README.md", f"---\nconfigs:\n{config.format('drinks')}{config.format('sky')}---\n")
    header, *rows = CSV.splitlines()
    write("exam/drinks.csv", f"{header}\n{rows[0]}\n")
    write("exam/sky.csv", f"{header}\n{rows[1]}\n")
    items = read(f"hf:{tmp_path}/exam:val").items
    assert [(item.subject, item.question) for item in items] == [("drinks", ROWS[0][0]), ("sky", ROWS[1][0])]


def test_a_loading_script_is_not_run_and_its_files_are_read(write, tmp_path, datasets):
    script = write("cmmlu/cmmlu.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    with zipfile.ZipFile(script.with_name("cmmlu_v1_0_1.zip"), "w") as archive:
        for name in ("dev/arts.csv", "test/arts.csv", "test/law.csv"):
            archive.writestr(name, f",Question,A,B,C,D,Answer\n0,{name}?,w,x,y,z,A\n")
    items = read(f"hf:{script.parent}:test").items
    assert [(item.question, item.subject, item.source) for item in items] == [
        ("test/arts.csv?", "arts", "cmmlu"),
        ("test/law.csv?", "law", "cmmlu"),
    ]
    assert [item.question for item in read(f"hf:{script.parent}/arts").items] == ["dev/arts.csv?", "test/arts.csv?"]
    with pytest.raises(InputError, match="no split 'val', only dev, test"):
        read(f"hf:{script.parent}:val")
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "items", "faults"),
    [
        ("mmlu", 15_858, 0),
        ("mmlu_pro", 12_089, 1),
        ("cmmlu", 11_917, 0),
        ("ceval", 1_606, 204),
        ("sciq", 13_679, 0),
        ("arc", 8_357, 0),
        ("bbh", 4_070, 2_441),
    ],
)
def test_published_banks(shared, folder, items, faults):
    bank = read(shared / "banks" / folder)
    assert (len(bank.items), len(bank.faults)) == (items, faults)
    assert {item.source for item in bank.items} == {folder}
    assert {item.restriction for item in bank.items} == {"no-training" if folder == "bbh" else None}


def test_other_publishers_layouts(shared):
    expected = json.loads((shared / "layouts" / "expected.json").read_bytes())
    banks = {name: read(shared / "layouts" / name) for name in expected}
    assert {name: [[item.question, item.gold] for item in bank.items] for name, bank in banks.items()} == expected
    assert not any(bank.faults for bank in banks.values())


def test_the_hub_and_the_publisher_give_the_same_items(shared):
    hub, publisher = (shared / "banks" / "arc" / name for name in ("ARC-Easy-validation.arrow", "ARC-Easy-Dev.jsonl"))
    assert content(hub) == content(publisher)


def test_the_bundled_bank_is_balanced_and_convertible():
    items = import_items(BUNDLED)
    assert Counter(item.lang for item in items) == {"en": 261, "zh": 40}
    assert set(Counter(item.answer for item in items).values()) == {75, 76}
    assert all(len(set(map(identity, item.options))) == 4 for item in items)
    assert all(fuzz.ratio(a.question, b.question) < 80 for a, b in combinations(items, 2) if a.gold == b.gold)
    kept = []
    for item in items:
        with suppress(UnfitError):
            kept.append(rewrite(item, 0))
    assert len(kept) >= 0.97 * len(items)
    assert {item.source for item in items} == {"bundled"}
