"""`formatmix adopt`."""

from pathlib import Path

from formatmix.auditing.adopting import adopt


def command(folder: Path, /) -> None:
    """Check the edits that you made to a corpus, a run or a mix, and record them in its manifest.

    Parameters
    ----------
    folder
        The edited folder.
    """
    changed = adopt(folder)
    print(f"{folder}: adopted {', '.join(changed)}" if changed else f"{folder}: nothing was edited")
