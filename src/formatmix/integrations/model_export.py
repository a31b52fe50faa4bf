"""Write a tuned model as a folder that can be shipped: its merged weights or its adapter, with a model card."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.integrations.model_card import model_card
from formatmix.pretrained.weights import Weights, locate
from formatmix.storage.manifests import ModelManifest
from formatmix.storage.store import StrPath

MERGED, ADAPTER = "merged", "adapter"


class ModelExport:
    """A model that formatmix trained. Making this object checks it, and loads no weights."""

    def __init__(self, folder: Path, training: ModelManifest, runs: Sequence[StrPath]) -> None:
        self._folder, self._training, self._runs = folder, training, runs
        self._weights = locate(str(folder))
        if not training.intact(folder):
            raise InputError(f"{folder} was changed after it was trained: repeat its `train` command with --overwrite")
        self.fingerprint = self._weights.fingerprint()

    def writer(self, form: str) -> Callable[[Path], None]:
        """A function that writes the model, `merged` or as an `adapter`, into an empty folder."""
        is_adapter = self._weights.base is not None
        if form == ADAPTER and not is_adapter:
            raise InputError(f"{self._folder} was trained with --full, so it has no adapter: use --to {MERGED}")
        card = model_card(self._folder, self._training, self.fingerprint, self._runs, as_adapter=form == ADAPTER)

        def write(out: Path) -> None:
            if is_adapter and form == MERGED:
                _merge(self._weights, self._training.summary.dtype, out)
            else:
                for name in self._training.files:
                    shutil.copyfile(self._folder / name, out / name)
            (out / "README.md").write_text(card, encoding="utf-8")

        return write


def _merge(adapter: Weights, dtype: str, out: Path) -> None:
    """Merge in the dtype of the training, as `eval` does on that machine. A narrower one would change some replies."""
    from formatmix.pretrained.chat import Chat
    from formatmix.pretrained.loading import choose_dtype, load_model
    from formatmix.pretrained.saving import save_whole_model

    model = load_model(adapter.source, device="cpu", dtype=choose_dtype(dtype, "cpu"))
    save_whole_model(model, Chat.load(adapter.source), adapter, out)
