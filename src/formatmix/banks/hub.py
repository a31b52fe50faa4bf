"""Data sets named as `hf:ID[/CONFIG][:SPLIT]`."""

import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from formatmix.banks.columnar import BATCH, entries_of
from formatmix.banks.layout import Layout
from formatmix.banks.sources import files_of
from formatmix.banks.table import BankTable, check_size
from formatmix.core.errors import InputError


def split_hub_name(source: str) -> tuple[str, str | None, str | None]:
    """The id or folder, the config and the split in `hf:ID[/CONFIG][:SPLIT]`."""
    name, _, split = source.removeprefix("hf:").rpartition(":")
    if not name or "/" in split or "\\" in split:
        name, split = source.removeprefix("hf:"), ""
    parent, _, last = name.rstrip("/").rpartition("/")
    card = Path(parent, "README.md")
    has_config = card.is_file() and f"config_name: {last}\n".encode() in card.read_bytes()
    if parent and (has_config or Path(parent, f"{Path(parent).name}.py").is_file()):
        return parent, last, split or None
    if Path(name).is_dir() or parent.count("/") != 1 or name.startswith(("/", ".")):
        return name, None, split or None
    return parent, last, split or None


def read_hub(source: str, layout: Layout) -> Iterator[BankTable]:
    """A table for each config and split that the name leaves open."""
    name, config, split = split_hub_name(source)
    if not name or (name.startswith(("/", ".")) and not Path(name).is_dir()):
        raise InputError(
            f"{source} is neither a hub id nor a data set's folder or config: write hf:ID[/CONFIG][:SPLIT]"
        )
    try:
        parts = _load(name, config)
        folder = None if parts is not None else _download(name)
    except Exception as error:  # `datasets` raises whatever its network, cache and file readers do.
        raise InputError(f"cannot load {source}: {error.__cause__ or error}") from None
    if folder is not None:
        yield from _read_files(source, folder, layout)
    elif parts is not None:
        _check_part(source, "split", split, [part for _, part in parts])
        for (subject, part), rows in parts.items():
            if split in (None, part):
                label = [f"config {subject}" if subject and not config else "", "" if split else f"split {part}"]
                entries = entries_of(rows.with_format("arrow").iter(BATCH), source)
                yield BankTable(entries, part=", ".join(filter(None, label)), subject=subject)


def _check_part(source: str, kind: str, wanted: str | None, present: list[str]) -> None:
    if wanted and wanted not in present:
        raise InputError(f"{source}: there is no {kind} {wanted!r}, only {', '.join(dict.fromkeys(present))}")


def _load(name: str, config: str | None) -> dict[tuple[str, str], Any] | None:
    """The rows by config and split, or None for a data set that is a loading script, which is never run."""
    import datasets

    if Path(name, "state.json").is_file():
        return {("", "train"): datasets.load_from_disk(name)}
    if Path(name, "dataset_dict.json").is_file():
        return {("", split): rows for split, rows in datasets.load_from_disk(name).items()}
    try:
        configs = datasets.get_dataset_config_names(name)
    except RuntimeError as error:
        if "scripts are no longer supported" not in str(error):
            raise
        return None
    parts: dict[tuple[str, str], Any] = {}
    # MMLU's config `all` repeats the others.
    for one in [config] if config else ["all"] if "all" in configs else configs:
        # pandas would read the options "None" and "NA" as missing.
        settings = {"na_filter": False} if datasets.load_dataset_builder(name, one).name == "csv" else {}
        subject = one if config or one not in ("default", "all") else ""
        parts |= {(subject, split): rows for split, rows in datasets.load_dataset(name, one, **settings).items()}
    return parts


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(name if Path(name).is_dir() else snapshot_download(name, repo_type="dataset", ignore_patterns=["*.py"]))


def hub_folder(source: str) -> Path:
    """The files of the whole data set that `hf:ID` names."""
    name, config, split = split_hub_name(source)
    if config or split:
        raise InputError(f"name a corpus as hf:{name} alone. --split chooses its split")
    try:
        return _download(name)
    except Exception as error:  # The hub's client raises whatever its network and cache do.
        raise InputError(f"cannot load {source}: {error.__cause__ or error}") from None


def _read_files(source: str, folder: Path, layout: Layout) -> Iterator[BankTable]:
    """The files beside a loading script or in its archives, such as CMMLU's `test/anatomy.csv`."""
    _, config, split = split_hub_name(source)
    archives = sorted(folder.rglob("*.zip"))
    with tempfile.TemporaryDirectory() as unpacked:
        for path in archives:
            try:
                with zipfile.ZipFile(path) as archive:
                    check_size(sum(member.file_size for member in archive.infolist()), f"{source}, unpacked,")
                    archive.extractall(unpacked)
            except zipfile.BadZipFile as error:
                raise InputError(f"{source}: {path.name} is damaged: {error}") from None
        files = files_of(Path(unpacked) if archives else folder)
        _check_part(source, "config", config, [file.subject for file in files])
        _check_part(source, "split", split, [file.split for file in files])
        for file in files:
            if config in (None, file.subject) and split in (None, file.split):
                for table in file.tables(layout):
                    yield replace(table, part=f"{file.split}/{file.path.name}".lstrip("/"), subject=file.subject)
