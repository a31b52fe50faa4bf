"""Question banks, as files, folders or hub data sets, read into items."""

from pathlib import Path

from formatmix.banks.layout import Layout
from formatmix.banks.reading import Bank, import_items, read_items

__all__ = ["BUNDLED", "Bank", "Layout", "import_items", "read_items"]

BUNDLED = Path(__file__).with_name("bundled.csv")
