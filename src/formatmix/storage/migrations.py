"""Reads what earlier releases stored as if today's release had written it.

This is the only module that knows their layouts. It changes what is read and never a file, so hashes stay valid and an
earlier release can still open the folder. Two releases were numbered 0.1.0, so each step goes by the keys that it
finds. A key that is merely missing needs no step: the manifests' defaults cover it.
"""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from formatmix.core.jsonl import read_lines
from formatmix.core.records import Message, Response, Row
from formatmix.storage.manifests import MixManifest

Stored = dict[str, Any]

_PICK_IN_REASON = re.compile(r"picks ([A-Z])|says (true|false)")
_OPTION_THEN_LETTER = re.compile(r"(?s)(?P<option>.+) \((?P<letter>[A-Z])\)")
_AUDIT_REASON = "a checker found the answer lost: "
# The flags that `build` had in the first release, with the values that it took without them.
_FIRST_BUILD_FLAGS: Stored = {
    "pool": [],
    "quorum": None,
    "test": [],
    "test_fraction": 0.2,
    "limit": None,
    "seed": 0,
    "expand": None,
}


def migrate_manifest(stored: Stored, folder: Path) -> Stored:
    """The content of a folder's manifest in today's layout."""
    manifest = {"settings": {}, "inputs": {}, "summary": {}, **stored}
    # Runs and studies kept their command among their settings.
    if "command" in manifest["settings"]:
        command = manifest["settings"].pop("command")
        manifest["command"] = manifest.get("command") or command
    if migrate := _BY_KIND.get(manifest.get("kind", "")):
        migrate(manifest, folder)
    return manifest


def migrate_response(response: Response) -> Response:
    """Runs written before 0.2.0 name the picked option or verdict only in the grade's reason."""
    if response.picked is None and response.graded_by == "rules":
        named = _PICK_IN_REASON.fullmatch(response.reason)
        if named:
            return response.model_copy(update={"picked": named[1] or named[2]})
    return response


def migrate_row(row: Row, mix: MixManifest) -> Row:
    """Mixes written before 0.2.0 answer a choice with `Lima (B)` though the prompt asks for a letter. That is `B`."""
    if mix.inputs.targets or row.format != "mcq":
        return row
    *prompt, reply = row.messages
    spelled_out = _OPTION_THEN_LETTER.fullmatch(reply.content)
    if not spelled_out or f"\n{spelled_out['letter']}. {spelled_out['option']}\n" not in prompt[-1].content:
        return row
    return row.model_copy(update={"messages": (*prompt, Message(role="assistant", content=spelled_out["letter"]))})


def migrate_guard_result(stored: Any, judge: Callable[[], tuple[object, Sequence[object]]]) -> Any:
    """Guards written before 0.2.0 have no verdict. Their figures stay, and their replies are judged as today's are.

    Args:
        stored: The content of `guard.json`.
        judge: Gives the verdict and the regressions that follow from the guard's stored replies.
    """
    if not isinstance(stored, dict) or "verdict" in stored:
        return stored
    verdict, regressions = judge()
    return stored | {"verdict": verdict, "losses": regressions or stored.get("losses", ())}


def _migrate_corpus(manifest: Stored, folder: Path) -> None:
    _add_build_command(manifest)
    # The first release did not record which audit dropped an item, so its drops count as those of one unnamed audit.
    rejected = folder / "rejected.jsonl"
    if "audited_corpus" in manifest["inputs"] and "dropped_by" not in manifest["summary"] and rejected.is_file():
        dropped = (item for item in read_lines(rejected, json.loads) if item["stage"] == "audit")
        manifest["summary"]["dropped_by"] = {
            "": {item["id"]: item["reason"].removeprefix(_AUDIT_REASON) for item in dropped}
        }


def _add_build_command(corpus: Stored) -> None:
    """The first release stored no command with a corpus, so one is put together from its settings."""
    settings = corpus.get("settings", {})
    from_first_release = "rewriter" in settings and "formats" not in settings
    if not from_first_release or corpus.get("command"):
        return
    given = {name: settings.get(name) for name, default in _FIRST_BUILD_FLAGS.items() if settings.get(name) != default}
    words = ["formatmix", "build", *settings["sources"], "--out", "CORPUS"]
    for name, value in (settings["layout"] | given).items():
        for each in value if isinstance(value, list) else [value]:
            if each is not None:
                words += [f"--{name.replace('_', '-')}", str(each)]
    # A pool then wrote every variant, which now takes a flag.
    if settings["pool"]:
        words.append("--pool-writes-all")
    corpus["command"] = shlex.join(words)


def _migrate_run(manifest: Stored, folder: Path) -> None:
    settings, summary = manifest["settings"], manifest["summary"]
    # The first release recorded only what was sent, and not the keywords that led to it.
    if "given" not in summary and "judge_all" in settings.get("grader", {}):
        grader = settings["grader"]
        summary["given"] = {
            "judges": grader["judges"],
            "judge_all": grader["judge_all"],
            "lazy": settings["lazy"],
            "split": settings["split"],
        }
    if summary.get("corpus"):
        _add_build_command(summary["corpus"])
    if summary.get("training"):
        _migrate_model(summary["training"], folder)


def _migrate_model(manifest: Stored, folder: Path) -> None:
    # The first release had no --row-weight, and counted every token alike.
    if "learning_rate" in manifest["settings"]:
        manifest["settings"].setdefault("row_weight", "tokens")
    # Training that was killed while it replaced its files listed them in its summary.
    if "replacing" in manifest["summary"]:
        manifest["replacing"] = manifest["summary"].pop("replacing")


_BY_KIND: dict[str, Callable[[Stored, Path], None]] = {
    "corpus": _migrate_corpus,
    "run": _migrate_run,
    "model": _migrate_model,
}
