"""A file for each batch that may have been bought and whose replies are not yet in the cache."""

from pathlib import Path

from filelock import AsyncFileLock
from pydantic import BaseModel, ValidationError

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.storage.store import write_text


class Receipt(BaseModel):
    file_id: str
    """Written before the batch is bought. After a kill, it tells whether the server has a batch for these requests."""
    batch_id: str | None = None
    keys: list[str]
    """The requests' cache keys in hexadecimal, which are also their `custom_id`s."""


class Receipts:
    """Those of one model."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def lock(self) -> AsyncFileLock:
        """Held from reading the receipts until a batch is bought, so that two commands do not both buy it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        return AsyncFileLock(self._folder / "lock", run_in_executor=False)

    def path(self, receipt: Receipt) -> Path:
        return self._folder / f"{digest(receipt.file_id)[:16]}.json"

    def read(self) -> list[Receipt]:
        return [receipt for path in sorted(self._folder.glob("*.json")) if (receipt := _read(path))]

    def write(self, receipt: Receipt) -> None:
        write_text(self.path(receipt), receipt.model_dump_json())

    def remove(self, receipt: Receipt) -> None:
        self.path(receipt).unlink(missing_ok=True)


def _read(path: Path) -> Receipt | None:
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise InputError(f"the receipt {path} is damaged. Delete it to buy its requests again") from None
