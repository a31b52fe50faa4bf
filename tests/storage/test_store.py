import json

import pytest

from formatmix.core.errors import InputError
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import Stage, write_folder
from tests.samples import sum_corpus, sum_item


def test_a_failure_while_writing_leaves_the_earlier_result_whole(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus")
    before = {path.name: path.read_bytes() for path in corpus.path.iterdir()}

    def failing():
        yield sum_item(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_folder(corpus.path, CorpusManifest(), {"items.jsonl": [], "variants.jsonl": failing()})
    assert {path.name: path.read_bytes() for path in corpus.path.iterdir()} == before


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", ".git"])
def test_someone_elses_files_are_refused(tmp_path, name):
    (tmp_path / name).write_text('{"kind": "corpus"}')
    with pytest.raises(InputError, match="did not write"):
        Stage(tmp_path, CorpusManifest)


def test_a_file_in_the_way_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        Stage(tmp_path / "file" / "below", CorpusManifest)


def test_what_a_kill_left_is_cleared_and_a_users_notes_stay(tmp_path):
    (tmp_path / ".formatmix-tmp-1-items.jsonl").write_text("half")
    sum_corpus(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    sum_corpus(tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"items.jsonl", "variants.jsonl", "rejected.jsonl", "manifest.json", "notes.txt"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2, "kind": "new"}, "upgrade formatmix"),
        ({"complete": False, "files": {}}, "unfinished"),
    ],
)
def test_a_folder_that_cannot_be_trusted_is_not_opened(tmp_path, change, cause):
    path = sum_corpus(tmp_path).path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Corpus(tmp_path)


def test_a_damaged_line_is_named_and_line_separators_in_text_are_not_lines(tmp_path):
    item = sum_item(0).model_copy(update={"question": "one\u2028two\x85three\rfour"})
    write_folder(tmp_path, CorpusManifest(), {"items.jsonl": [item], "variants.jsonl": "\n{"})
    assert list(Corpus(tmp_path).items()) == [item]
    with pytest.raises(InputError, match=r"variants\.jsonl, line 2"):
        list(Corpus(tmp_path).variants())
