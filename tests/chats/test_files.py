import json
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.chats import files
from formatmix.chats.files import ChatFile
from formatmix.core.errors import InputError

ROWS = [{"prompt": "Un café, 你好\u2028]", "completion": "1.50"}, {"prompt": "b", "completion": "c"}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["\n".join(LINES), "\r".join(LINES), "\r\n\r\n".join(LINES) + "\r\n", f"\n {json.dumps(ROWS, indent=2)}\n"]
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "rows.json").write_bytes(text.encode(encoding))
    assert [row.fields for row in ChatFile(tmp_path / "rows.json").rows()] == ROWS


@given(
    st.lists(st.dictionaries(st.text(max_size=3), st.text() | st.integers(), max_size=3), max_size=5), st.integers(1, 9)
)
def test_an_array_is_read_and_written_whole_wherever_its_chunks_end(tmp_path_factory, rows, chunk):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_text(json.dumps(rows, indent=1))
    file, written = ChatFile(path), BytesIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_CHUNK", chunk)
        file.write_like(written, file.rows(), {})
    assert json.loads(written.getvalue()) == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"a": 1}\n{"a": \n', "line 2: not JSON"),
        (b'[{"a": 1}, {"a": 2', "row 2: .*cut short"),
        (b'[{"a": 1} {"a": 2}]', "row 1: .*not valid"),
        (b'[{"a": 1}]\n[{"a": 2}]', "more text follows"),
        (b'{"a": "caf\xe9"}', "UTF-8"),
        (b"PAR1 and nothing more", "damaged Parquet"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "rows").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(ChatFile(tmp_path / "rows").rows())
