"""A user's own chat data, as rows of a mix."""

from pathlib import Path

from pydantic import ValidationError

from formatmix.chats.files import ChatFile
from formatmix.chats.layouts import has_canary, messages_of, strings_in
from formatmix.core.errors import InputError, describe
from formatmix.core.records import Message, Row

CHAT = "chat"


def _messages(fields: object) -> tuple[Message, ...]:
    if any(map(has_canary, strings_in(fields))):
        raise ValueError("it carries a canary, so its authors forbid training on it")
    return messages_of(fields)


def read_chat(path: Path) -> list[Row]:
    """Every conversation of a file. One bad row refuses the file, because leaving rows out would go unnoticed."""
    if not path.is_file():
        raise InputError(f"--blend {path}: no such file")
    file = ChatFile(path)
    rows: list[Row] = []
    for stored in file.rows():
        try:
            messages = _messages(stored.fields)
        except ValueError as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{file.place(stored.number)}: {cause}") from None
        row_id = f"{CHAT}/{len(rows)}"
        rows.append(Row(variant_id=row_id, item_id=row_id, format=CHAT, messages=messages))
    if not rows:
        raise InputError(f"--blend {path}: the file is empty")
    return rows
