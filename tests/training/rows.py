"""Small mixes for the trainer's tests."""

from formatmix.core.records import Message, Row
from formatmix.storage.manifests import MixManifest
from formatmix.storage.stage import write_folder


def row(*texts, format="open"):
    """A conversation in which the user and the assistant take turns."""
    messages = [Message(role=("user", "assistant")[turn % 2], content=text) for turn, text in enumerate(texts)]
    return Row(variant_id=f"{format}/{texts[0][:20]}", item_id="item", format=format, messages=messages)


# They share beginnings of every kind: a stem, a whole prompt, a whole row, and one row that continues another.
ROWS = [
    row("What is ice?", "Frozen water"),
    row("What is ice? A. gas B. solid", "B", format="mcq"),
    row("What is ice? A. gas B. solid", "B", format="mcq"),
    row("What is ice?", "Frozen rain"),
    row("What is ice?", "Frozen water", "And steam?", "Gas", format="chat"),
    row("水是什么？", "液体", format="replay"),
    row("Is iron a metal? " * 5, "True", format="tf"),
    row("Say nothing.", ""),
    row("Is tin a metal?", "True", format="tf"),
]


def write_mix(folder, rows=ROWS):
    write_folder(folder, MixManifest(settings={"strategy": "full"}), {"train.jsonl": rows})
    return folder
