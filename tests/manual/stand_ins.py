"""What stands in for the models, servers, files and people that the manual's examples suppose."""

import json
import shutil

import torch

from formatmix import import_items
from formatmix.auditing.labels import LABELS, Label, append_label
from tests.corpus.scripted_pool import ScriptedPool
from tests.manual.pages import ROOT
from tests.models.batch_server import BatchServer
from tests.tiny_models import tiny_model, tiny_tokenizer

BUNDLED_BANK = "src/formatmix/banks/bundled.csv"


def save_terse_model(folder):
    """A tiny model that answers "A" and stops. With random weights, every reply would run to the token limit."""
    model, tokenizer = tiny_model(num_hidden_layers=1, max_position_embeddings=8192), tiny_tokenizer()
    (line_break,), (letter,) = tokenizer.encode("\n"), tokenizer.encode("A")
    embeddings, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    with torch.no_grad():
        # One large coordinate of a token's embedding outweighs its context, and selects the next token.
        for coordinate, (token, following) in enumerate([(line_break, letter), (letter, tokenizer.eos_token_id)]):
            embeddings[token, coordinate], head[following, coordinate] = 1000, 5
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


class AnyServer(BatchServer):
    """Stands behind every URL. It approves as a member of a pool, credits as a judge, and otherwise answers "A"."""

    def __init__(self):
        super().__init__(self.answer)
        self._pool = ScriptedPool()

    def answer(self, model, prompt):
        if '"verdict"' in prompt:
            return json.dumps({"reason": "it agrees", "verdict": "correct"})
        return self._pool.answer(model, prompt) if "<question>" in prompt else "A"


def write_bank(path, first, count):
    """Some rows of the bundled bank."""
    header, *rows = (ROOT / BUNDLED_BANK).read_text("utf-8").splitlines(keepends=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join([header, *rows[first : first + count]]), "utf-8")


def write_own_files(folder, model):
    """The files that a reader brings: benchmarks, chat data, checkpoints and the pool's definitions."""
    write_bank(folder / "mmlu/test/geography_test.csv", first=20, count=3)
    write_bank(folder / "ceval/val/geography_val.csv", first=-4, count=3)
    with (folder / "train.jsonl").open("w") as file:
        for item in import_items(folder / "bank.csv"):
            options = "\n".join(f"{letter}. {option}" for letter, option in zip("ABCD", item.options, strict=True))
            print(json.dumps({"prompt": f"{item.question}\n{options}", "completion": item.answer}), file=file)
    shutil.copy(folder / "train.jsonl", folder / "chat.jsonl")
    for step in (100, 200):
        shutil.copytree(model, folder / f"output/checkpoint-{step}")


def label_everything(audit, port=0, *, browser=False):
    """Replaces `Audit.serve`, which waits for people. One checker marks the first variant bad, and accepts the rest."""
    for place, (variant_id, case) in enumerate(audit._sample.cases.items()):
        verdict = "bad" if place == 0 else "correct" if case.response else "good"
        append_label(audit.path / LABELS, Label(variant_id=variant_id, checker="alise", verdict=verdict))
