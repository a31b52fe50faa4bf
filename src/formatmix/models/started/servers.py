"""The servers that a session has running: which one answers for which weights, and when each stops."""

import asyncio
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from formatmix.core.progress import log
from formatmix.models.started.adapters import Evidence, compare_with_base
from formatmix.models.started.command import chosen_gpus, servable_rank
from formatmix.models.started.plan import ServingPlan
from formatmix.models.started.process import ServerProcess


@dataclass
class RunningServer:
    key: str
    process: ServerProcess
    names: dict[str | None, str] = field(default_factory=dict)
    """What a request's `model` says to get each adapter, and under None the loaded weights."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """Whether each adapter changes the replies."""

    def serves(self, plan: ServingPlan) -> bool:
        return plan.server_key == self.key and plan.adapter in self.names and not self.process.has_ended


class StartedServers:
    """A server starts with the first request that the cache lacks. Unless it is kept, it stops with `Session.run`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: list[RunningServer] = []
        self._open: list[ServingPlan] = []
        self._announced: list[ServingPlan] = []
        self._keepers = 0
        self._starting = asyncio.Lock()

    @contextmanager
    def kept(self, announced: Sequence[ServingPlan]) -> Iterator[None]:
        before, self._announced = self._announced, [*self._announced, *announced]
        self._keepers += 1
        try:
            yield
        finally:
            self._announced = before
            self._keepers -= 1
            self.end_run()

    def note_open(self, plan: ServingPlan) -> None:
        self._open.append(plan)

    def end_run(self) -> None:
        self._open, self._starting = [], asyncio.Lock()
        while self._running and not self._keepers:
            self._running.pop().process.stop()

    async def server_for(self, plan: ServingPlan) -> RunningServer:
        if server := self._find(plan):
            return server
        # One at a time, because each measures the free memory as it starts.
        async with self._starting:
            return self._find(plan) or await self._start(plan)

    def _find(self, plan: ServingPlan) -> RunningServer | None:
        return next((server for server in self._running if server.serves(plan)), None)

    async def _start(self, plan: ServingPlan) -> RunningServer:
        plan.command.check_program()
        for idle in [server for server in self._running if not any(map(server.serves, self._open))]:
            self._running.remove(idle)
            await asyncio.to_thread(idle.process.stop)
        _release_our_gpu_memory()
        server = RunningServer(plan.server_key, ServerProcess(plan.label, self._folder))
        try:
            await self._launch(plan, server)
        except BaseException:
            server.process.stop()
            raise
        self._running.append(server)
        return server

    async def _launch(self, plan: ServingPlan, server: RunningServer) -> None:
        command, process = plan.command, server.process
        sharing = [other for other in (*self._announced, *self._open) if other.server_key == server.key]
        adapters = {other.adapter: other for other in sharing if other.adapter}
        values = await asyncio.to_thread(plan.write_files, process.folder / "model")
        base = f"base-{server.key[:12]}" if "name" in command.placeholders else str(values["model"])
        values |= {"name": base, "port": process.port, "memory_share": self._memory_share(plan)}
        values["rank"] = servable_rank(max(other.adapter_rank() for other in adapters.values())) if adapters else None
        words = command.words(values, {name: other.adapter_folder() for name, other in adapters.items()})

        log.info("starting a server for %s; its log is %s", plan.label, process.log)
        await process.start(words, command.environment())
        names = {name: command.adapter_as_model(base, name) for name in adapters}
        server.names = dict([(None, base), *names.items()])
        server.evidence = await compare_with_base(process, base, names)

    def _memory_share(self, plan: ServingPlan) -> float | None:
        """A model and its judges, or a pool's members, split the GPUs that they have in common evenly."""
        neighbours = {other.server_key for other in self._open if _gpus(other) & _gpus(plan)}
        started = sum(server.key in neighbours - {plan.server_key} for server in self._running)
        return plan.command.memory_share(len(neighbours), started)


def _gpus(plan: ServingPlan) -> set[int]:
    options = plan.options
    return set(chosen_gpus(options) or range((options.tensor_parallel or 1) * (options.data_parallel or 1)))


def _release_our_gpu_memory() -> None:
    """After training, torch keeps the memory that it no longer uses."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
