"""The servers that a session has running: which one answers for which weights, and when each stops."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.models.started.adapters import adapters_without_effect
from formatmix.models.started.command import chosen_gpus, servable_rank
from formatmix.models.started.engines import ENGINES
from formatmix.models.started.plan import ServingPlan
from formatmix.models.started.process import ServerProcess
from formatmix.pretrained.hardware import release_gpu_memory


@dataclass
class RunningServer:
    key: str
    process: ServerProcess
    names: dict[str | None, str] = field(default_factory=dict)
    """What a request's `model` says to get each adapter, and under None the loaded weights."""

    def serves(self, plan: ServingPlan) -> bool:
        return plan.server_key == self.key and plan.adapter in self.names and not self.process.has_ended


class StartedServers:
    """A server starts with the first request that the cache lacks. Unless it is kept, it stops with `Session.run`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: list[RunningServer] = []
        self._open: list[ServingPlan] = []
        self._announced: list[ServingPlan] = []
        self._adapters_to_merge: set[str] = set()
        """The adapters that a server refused, or loaded to no effect."""
        self._keepers = 0
        self._starting = asyncio.Lock()

    @contextmanager
    def kept(self, announced: Sequence[ServingPlan]) -> Iterator[None]:
        """Keep servers running until the block ends. One that starts meanwhile loads the announced adapters too."""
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

    async def server_for(self, plan: ServingPlan) -> tuple[ServerProcess, str]:
        """A running server for the plan, and the model name that requests must give it."""
        while not (server := self._find(plan)):
            # One at a time, because each measures the free memory as it starts.
            async with self._starting:
                if not self._find(plan):
                    await self._start(self._workable(plan))
        return server.process, server.names[self._workable(plan).adapter]

    def _workable(self, plan: ServingPlan) -> ServingPlan:
        return plan.merged() if plan.adapter in self._adapters_to_merge else plan

    def _find(self, plan: ServingPlan) -> RunningServer | None:
        return next((server for server in self._running if server.serves(self._workable(plan))), None)

    async def _start(self, plan: ServingPlan) -> None:
        """Start a server, or learn that some adapters must be merged, after which the caller tries again."""
        plan.command.check_program()
        await self._stop_idle_servers()
        release_gpu_memory()
        wanted = map(self._workable, (*self._announced, *self._open))
        adapters = {other.adapter: other for other in wanted if other.adapter and other.server_key == plan.server_key}
        server = RunningServer(plan.server_key, ServerProcess(plan.label, self._folder))
        try:
            await self._launch(plan, adapters, server)
        except BaseException as error:
            server.process.stop()
            if not (adapters and isinstance(error, InputError)):
                raise
            cause = str(error).partition(". Its log")[0]
            log.warning("%s when it was given adapters, so they are merged into the base model", cause)
            self._adapters_to_merge.update(adapters)
        else:
            self._running.append(server)

    async def _stop_idle_servers(self) -> None:
        needed = [self._workable(plan) for plan in self._open]
        for idle in [server for server in self._running if not any(map(server.serves, needed))]:
            self._running.remove(idle)
            await asyncio.to_thread(idle.process.stop)

    async def _launch(self, plan: ServingPlan, adapters: Mapping[str, ServingPlan], server: RunningServer) -> None:
        command, process = plan.command, server.process
        values = await asyncio.to_thread(plan.write_files, process.folder / "model")
        base = f"base-{server.key[:12]}" if "name" in command.placeholders else str(values["model"])
        values |= {"name": base, "port": process.port, "memory_share": self._memory_share(plan)}
        if adapters:
            values["rank"] = servable_rank(max(other.adapter_rank() for other in adapters.values()))
        words = command.words(values, {name: other.adapter_folder() for name, other in adapters.items()})

        server_name = plan.options.engine if plan.options.engine in ENGINES else "a server"
        log.info(
            "starting %s for %s (--engine builtin runs it in this process); its log is %s",
            server_name,
            plan.label,
            process.log,
        )
        await process.start(words, command.environment())
        names = {name: command.adapter_as_model(base, name) for name in adapters}
        server.names = dict([(None, base), *names.items()])
        for name in await adapters_without_effect(process, base, names):
            log.warning("the server does not apply the adapter %s, so it is merged into its base", adapters[name].label)
            self._adapters_to_merge.add(name)
        if process.has_ended:
            raise InputError(process.explain("stopped as soon as it had started"))

    def _memory_share(self, plan: ServingPlan) -> float | None:
        """A model and its judges, or a pool's members, split the GPUs that they have in common evenly."""
        neighbours = {self._workable(other).server_key for other in self._open if _gpus(other) & _gpus(plan)}
        started = sum(server.key in neighbours - {plan.server_key} for server in self._running)
        return plan.command.memory_share(len(neighbours), started)


def _gpus(plan: ServingPlan) -> set[int]:
    options = plan.options
    return set(chosen_gpus(options) or range((options.tensor_parallel or 1) * (options.data_parallel or 1)))
