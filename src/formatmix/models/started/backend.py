"""Local weights that are asked through a server which formatmix starts."""

import asyncio
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import JsonValue

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.progress import log
from formatmix.models.backends import LocalBackend
from formatmix.models.client.fields import OptionalFields
from formatmix.models.client.served import ServedModel
from formatmix.models.client.wire import SERVICE_SWITCHES, request_fields
from formatmix.models.protocol import Model, Reply, Request
from formatmix.models.resources import Resources
from formatmix.models.started.adapters import unportable_layers
from formatmix.models.started.command import ServerCommand
from formatmix.models.started.engines import ENGINES
from formatmix.models.started.order import PrefixOrder
from formatmix.models.started.plan import ServingPlan
from formatmix.models.started.process import ServerProcess
from formatmix.models.started.settings import OPTIONS_IN_CACHE_KEY
from formatmix.pretrained.templates import substitute_template
from formatmix.pretrained.weights import locate

# How many requests wait for each that is sent. The more there are to sort, the more each shares with the next.
_WAITING_FOR_EACH_PLACE = 16


@dataclass(frozen=True)
class StartedBackend(LocalBackend):
    """Local weights behind vLLM, SGLang or a command of the user's own."""

    def plan(self) -> ServingPlan:
        if self.resources.settings.ray:
            raise InputError("--ray and --engine are two ways to run a model: choose one")
        # A faulty command is reported before any download.
        ServerCommand(self.options)
        self._check_weights()
        return ServingPlan.of(self.label, self.options, locate(self.options.model, self.options.revision))

    def check_future_adapters(self) -> None:
        """Before training, say how this model's adapters will be served, and refuse if a merged copy would not fit."""
        from formatmix.pretrained.loading import decoder_linear_layers, load_skeleton

        plan = self.plan()
        plan.command.check_program()
        model = load_skeleton(plan.weights)
        if not plan.command.takes_adapters:
            cause = "its server takes no adapters"
        elif self.options.engine in ENGINES and (layers := unportable_layers(decoder_linear_layers(model))):
            cause = f"{self.options.engine} may not adapt its layers {', '.join(layers)}"
        else:
            return
        log.info("each adapter of %s will be served merged into a temporary copy, because %s", self.label, cause)
        needed = model.num_parameters() * (4 if self.options.dtype == "float32" else 2)
        folder = self.resources.cache.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(folder).free) < needed:
            raise InputError(
                f"a merged copy of {self.label} needs {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB are "
                "free. Free some space, set FORMATMIX_CACHE to a larger disk, or pass --engine builtin"
            )

    def identity(self) -> Mapping[str, JsonValue]:
        """The weights and what the server does to them. Neither the port nor the number of GPUs is part of it."""
        plan = self.plan()
        deciding = {*OPTIONS_IN_CACHE_KEY, "dtype", "thinking", "extra"}
        identity = {"weights": plan.weights.fingerprint(), "template": substitute_template(plan.weights)}
        identity |= plan.options.model_dump(include=deciding, exclude_defaults=True)
        return {name: value for name, value in identity.items() if value is not None}

    def sampling(self, request: Request) -> dict[str, JsonValue]:
        return request_fields(request, self.options, SERVICE_SWITCHES)

    def open(self) -> Model:
        key = (self.label, self.options.model_dump_json())
        return self.resources.open_once(key, lambda: _StartedModel(self.plan(), self.identity(), self.resources))


class _StartedModel:
    def __init__(self, plan: ServingPlan, identity: Mapping[str, JsonValue], resources: Resources) -> None:
        self.name, self.identity = plan.label, identity
        self._places = plan.options.max_concurrency * (plan.options.data_parallel or 1)
        self.window = self._places * _WAITING_FOR_EACH_PLACE
        self._plan, self._resources = plan, resources
        self._account = resources.account(plan.label, plan.options)
        self._order = PrefixOrder(self._places)
        self._connecting: asyncio.Task[ServedModel] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._served: ServedModel | None = None
        self._opens_reasoning = False
        resources.servers.note_open(plan)

    async def ask(self, request: Request) -> Reply:
        if self._served is None:
            self._account.check(request)
            self._connecting = self._connecting or asyncio.create_task(self._connect())
            self._served = await asyncio.shield(self._connecting)
        async with self._order.turn(request):
            reply = await self._served.ask(request)
        # Without its opening tag, reasoning that was cut off would be graded as an answer. JSON has no reasoning.
        is_untagged = self._opens_reasoning and not (request.json or request.schema or reply.text.startswith("<think>"))
        # The model name in the reply is one that was made up for this start.
        return replace(reply, text=f"<think>{reply.text}" if is_untagged else reply.text, model=None)

    async def close(self) -> None:
        tasks = [task for task in (self._connecting, self._watching) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._served:
            await self._served.close()

    async def _connect(self) -> ServedModel:
        self._opens_reasoning = await asyncio.to_thread(self._plan.opens_reasoning)
        process, model_name = await self._resources.servers.server_for(self._plan)
        connection = {"url": process.url, "api_key_env": process.key_variable, "model": model_name}
        options = self._plan.options.model_copy(update=connection | {"max_concurrency": self._places})
        fields = OptionalFields(self.name, options, self.identity, self._resources.cache, unwanted=SERVICE_SWITCHES)
        served = ServedModel(self.name, options, fields, self._resources.endpoints[process.url], self._account)
        self._watching = asyncio.create_task(_stop_when_it_ends(process, served))
        return served


async def _stop_when_it_ends(process: ServerProcess, served: ServedModel) -> None:
    """Nobody will restart this server, so there is no outage to wait out."""
    while not process.has_ended:
        await asyncio.sleep(0.2)
    served.stop(IncompleteError(process.explain("has stopped; what it answered is saved")))
