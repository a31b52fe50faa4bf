"""`formatmix import`, and the flags of every command that reads banks."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from formatmix.banks import Layout, import_items

LayoutFlags = Annotated[Layout, Parameter(name="*", group="Reading banks")]


def command(*sources: str, out: Path | None = None, layout: LayoutFlags = Layout()) -> None:
    """Print every item of the banks as JSON Lines, in file order, unscreened.

    Parameters
    ----------
    sources
        Files, folders, or data sets as hf:ID[/CONFIG][:SPLIT].
    out
        Write to this file instead of standard output.
    """
    items = import_items(sources, out, layout=layout)
    if out is None:
        sys.stdout.writelines(f"{item.to_json()}\n" for item in items)
