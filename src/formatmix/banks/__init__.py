"""Question banks, as files, folders or hub data sets, read into items."""

from pathlib import Path

from formatmix.banks.layout import Layout
from formatmix.banks.reading import Bank, import_items, read_items

__all__ = ["BUNDLED", "GENERAL", "Bank", "Layout", "import_items", "read_items"]

BUNDLED = Path(__file__).with_name("bundled.csv")
"""The bank that a study trains on when it is given none. Model-written."""
GENERAL = Path(__file__).with_name("general.csv")
"""Other model-written questions, on which a study scores its models to see whether a gain carries over."""
