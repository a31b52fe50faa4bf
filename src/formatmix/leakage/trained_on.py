"""Find which of some items a tuned model was trained on, from the rows of its mix."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.records import Item
from formatmix.leakage.matcher import Matcher
from formatmix.storage.folders import Mix
from formatmix.storage.manifests import ModelManifest


def items_trained_on(items: Sequence[Item], corpus: str, model: Path, training: ModelManifest) -> list[str] | None:
    """The ids of the items that the model's training rows hold. None where those rows cannot be found.

    Args:
        items: The items that are scored.
        corpus: The fingerprint of their corpus.
        model: The model's folder.
        training: The manifest of its training.
    """
    mix = _find_mix(model, training)
    if mix is None:
        return None
    # Within one corpus an id is enough, and it also finds an item that a pool rewrote beyond recognition.
    is_same_corpus = mix.manifest.summary.corpus == corpus
    matcher = Matcher(items)
    found: set[str] = set()
    for row in mix.rows():
        found.update(item.id for item in matcher.in_messages(row.messages))
        if is_same_corpus:
            found.add(row.item_id)
    return [item.id for item in items if item.id in found]


def _find_mix(model: Path, training: ModelManifest) -> Mix | None:
    """A model's folder holds no copy of its training rows, because publishing the model would then publish them."""
    for folder in _places_of_mix(model, training):
        with suppress(InputError):
            if (mix := Mix(folder)).fingerprint == training.inputs.mix:
                return mix
    return None


def _places_of_mix(model: Path, training: ModelManifest) -> Iterator[Path]:
    model = model.resolve()
    if training.mix_folder:
        yield model / training.mix_folder
    # The command is `formatmix train MIX ...`.
    yield from map(Path, shlex.split(training.command or "")[2:3])
    # A study keeps `mixes/NAME` beside `models/NAME`.
    yield model.parent.parent / "mixes" / model.name
