"""Excel workbooks: every visible sheet that holds a bank, with numbers as the sheet shows them."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from formatmix.banks.grid import ROWS_SEARCHED, Cells, Header, find_header
from formatmix.banks.layout import Layout
from formatmix.banks.table import BadRecordError, BankTable, Entry, UnreadableError, check_size
from formatmix.core.errors import InputError
from formatmix.core.progress import log

_COLUMNS_READ = 256
_ROWS_IN_A_SHEET = 2**20
_STYLING = re.compile(r"[_*].|\[(?!\$)[^\]]*\]")
_CURRENCY = re.compile(r"\[\$([^\]-]*)[^\]]*\]")
_NUMBER_FORMAT = re.compile(r'((?:"[^"]*"|[^#0?"])*)([#,0]*[#0]|General)(?:\.(0*)(#*))?((?:"[^"]*"|[^#0?"])*)')


def read_workbook(path: Path, layout: Layout) -> Iterator[BankTable]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), f"{path}, unpacked,")
        sheets = _load(path)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # openpyxl raises whatever its ZIP and XML parsers do.
        raise UnreadableError(f"{path} is damaged, locked by a password or not an xlsx file: {error}") from None

    headers = {name: find_header(rows[:ROWS_SEARCHED], layout) for name, rows in sheets.items()}
    banks = [name for name, header in headers.items() if header.fit] or list(sheets)[:1]
    for name, rows in sheets.items():
        if name in banks:
            subject = name if len(banks) > 1 else ""
            yield BankTable(_entries(rows, headers[name]), part=f"sheet {name!r}", subject=subject)
        elif any(rows):
            log.warning("%s: skipped the sheet %r, which has no question column", path, name)


def _load(path: Path) -> dict[str, list[Cells]]:
    from openpyxl import load_workbook

    sheets: dict[str, list[Cells]] = {}
    # Its warnings are about styles and extensions, which do not change a cell.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for sheet in load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets:
            if sheet.sheet_state != "visible":
                log.warning("%s: skipped the hidden sheet %r", path, sheet.title)
                continue
            # Exporters often store a wrong size.
            sheet.reset_dimensions()
            rows = islice(sheet.iter_rows(), _ROWS_IN_A_SHEET)
            sheets[sheet.title] = [[_value(cell) for cell in row[:_COLUMNS_READ]] for row in rows]
    return sheets


def _entries(rows: list[Cells], header: Header) -> Iterator[Entry]:
    width = len(header.names)
    for number, cells in enumerate(rows[header.start :], header.start + 1):
        # A sheet's cells cannot slip, so a row of another length only has empty cells or a note beside it.
        if entry := header.entry(f"row {number}", [*cells, *[None] * width][:width]):
            yield entry


def _value(cell: Any) -> object:
    value = cell.value
    if cell.data_type == "e":
        return BadRecordError(f"cell {cell.coordinate} holds the error {value}")
    if isinstance(value, date | time | timedelta):
        return BadRecordError(
            f"cell {cell.coordinate} is stored as a date or time ({str(value).removesuffix(' 00:00:00')}), which Excel"
            " also makes of 1/2 or 3:1. Format the cell as Text and type it again"
        )
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _shown(value, cell.number_format)
    # Excel stores the carriage return of a pasted line break as this escape, which openpyxl leaves.
    return None if value is None else str(value).replace("_x000D_", "")


def _shown(number: float, number_format: str) -> str | BadRecordError:
    """A number as its cell shows it. Typing 50% stores 0.5, and $3 stores 3."""
    pattern = _CURRENCY.sub(r'"\1"', _STYLING.sub("", number_format.split(";")[0]))
    sign, size = "-" if number < 0 else "", Decimal(f"{abs(number):.15g}")
    if not (match := _NUMBER_FORMAT.fullmatch(pattern)):
        if "?/" in pattern:
            return BadRecordError(f"{number} is shown as a fraction: format the cell as Text and type it again")
        return f"{sign}{size:f}"
    before, digits, decimals, optional, after = match.groups("")
    if "%" in re.sub(r'"[^"]*"|\\.', "", after):
        size = size.scaleb(2)
    if digits != "General":
        size = size.quantize(Decimal(1).scaleb(-len(decimals + optional)), context=Context(400, ROUND_HALF_UP))
    whole_part, _, fraction_part = format(size, ",f" if "," in digits else "f").partition(".")
    fraction_part = fraction_part.rstrip("0").ljust(len(decimals), "0")
    text = whole_part.zfill(digits.count("0")) + (f".{fraction_part}" if fraction_part else "")
    return re.sub(r'["\\]', "", f"{sign}{before}{text}{after}").strip()
