"""One server's process on loopback, with its log."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from formatmix.core.address import Address
from formatmix.core.errors import InputError
from formatmix.core.secrets import hide_secrets
from formatmix.models.started.command import HOST

# Loading may take hours, with a download. A server that is at work goes on writing to its log.
LONGEST_SILENCE = 1800.0

_LINES_SHOWN = 40
_KEY_VARIABLE = "VLLM_API_KEY"


class ServerProcess:
    def __init__(self, label: str, parent_folder: Path) -> None:
        parent_folder.mkdir(parents=True, exist_ok=True)
        self.label = label
        self.folder = Path(tempfile.mkdtemp(dir=parent_folder))
        """For the files that the server needs. Only the log outlasts the server, and only if it failed."""
        self.log = self.folder / "log.txt"
        with socket.create_server((HOST, 0)) as free:
            self.port: int = free.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}/v1"
        self.key_variable = _KEY_VARIABLE if os.environ.get(_KEY_VARIABLE, "").strip() else None
        """The server inherits this variable, and vLLM then wants its value with every request."""
        self.address = Address(self.url, self.key_variable)
        self._watchdog: subprocess.Popen[bytes] | None = None

    async def start(self, words: Sequence[str], environment: Mapping[str, str]) -> None:
        """Return once the server is ready."""
        watchdog = [sys.executable, "-P", str(Path(__file__).with_name("watchdog.py")), str(self.folder), *words]
        with self.log.open("wb") as log:
            # In a session of its own, Ctrl-C does not reach it, and the calls in flight can finish.
            self._watchdog = subprocess.Popen(
                watchdog, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
            )
        while not await self._is_ready():
            if self.has_ended:
                raise InputError(self.explain("did not start"))
            if time.time() - self.log.stat().st_mtime > LONGEST_SILENCE:
                raise InputError(self.explain(f"does not answer at {self.url}, and has fallen silent"))
            await asyncio.sleep(0.1)

    @property
    def has_ended(self) -> bool:
        return self._watchdog is not None and self._watchdog.poll() is not None

    def explain(self, what: str) -> str:
        lines = self.log.read_text("utf-8", errors="replace").splitlines() if self.log.exists() else []
        ending = hide_secrets("\n".join(f"  {line[:500]}" for line in lines[-_LINES_SHOWN:]))
        ending = self.address.clean_error(ending)
        place = f", {self.log}," if self.has_ended else ""
        return f"the server for {self.label} {what}. Its log{place} ends:\n{ending}"

    def stop(self) -> None:
        """Return once all its processes have gone."""
        if self._watchdog and self._watchdog.stdin:
            self._watchdog.stdin.close()
            if sys.platform != "win32":
                self._watchdog.terminate()
            self._watchdog.wait()
        # The watchdog removes the whole folder unless the server failed. A log that is left explains the failure.
        keeps_log = self.log.exists() and self.log.stat().st_size > 0
        shutil.rmtree(self.folder / "model" if keeps_log else self.folder, ignore_errors=True)

    async def _is_ready(self) -> bool:
        """vLLM listens only when it is ready. SGLang and llama.cpp answer 503 until then. Others lack the route."""
        from formatmix.models.client.failures import FailedAttempt
        from formatmix.models.client.transport import Transport

        transport = Transport(self.url, {})
        try:
            return (await transport.exchange("GET", self.url.removesuffix("v1") + "health", seconds=30)).status < 500
        except FailedAttempt:
            return False
        finally:
            await transport.close()
