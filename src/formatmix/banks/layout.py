"""What a user can say about a bank that does not speak for itself."""

from dataclasses import dataclass
from typing import Literal

from formatmix.core.errors import InputError

Reading = Literal["letter", "text", "index0", "index1"]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read banks. Published layouts and the usual column names need none of this."""

    question_column: str | None = None
    """The column of the question. In a table without a header, columns are numbered from 1."""
    option_columns: str | None = None
    """The columns of the options, in order and separated by commas, or one column that holds them all."""
    distractor_columns: str | None = None
    """The columns of the wrong options, separated by commas, where the answer column holds the right one."""
    answer_column: str | None = None
    """The column of the answer."""
    answer_as: Reading | None = None
    """What the answer column holds: a letter, the option's text, or an index that counts from 0 or from 1.
    In a bank with no options, `text` confirms that it is the written answer."""
    subject_column: str | None = None
    """The column of the subject. Without one, the file's name is the subject."""
    passage_column: str | None = None
    """The column of a passage, which is put before the question."""
    group_by: str | None = None
    """A column whose equal values keep items, such as translations, on one side of the split."""
    encoding: str | None = None
    """The encoding of text files, where it is not UTF-8, UTF-16, GB18030 or Windows-1252."""

    def __post_init__(self) -> None:
        if self.option_columns and self.distractor_columns:
            raise InputError("give --option-columns or --distractor-columns, not both")
