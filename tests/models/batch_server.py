"""The scripted server with the routes of OpenAI's batch interface."""

import json

from aiohttp import web

from tests.scripted_server import Received, ScriptedServer


class BatchServer(ScriptedServer):
    """A batch ends at the first look after `is_held` is false. `after_order` may replace the answer to an order."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.files, self.batches = {}, {}
        self.is_held, self.after_order, self.ending, self.answers_at_most = False, None, "completed", None
        self.queue_limit, self.refusal = None, ""

    @property
    def bought(self):
        """The prompts of each batch."""
        return [[line["body"]["messages"][-1]["content"] for line in self._lines(one)] for one in self.batches.values()]

    def routes(self):
        return [
            *super().routes(),
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._download),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{id}", self._look),
        ]

    def _lines(self, batch):
        return [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]

    def _enqueued_tokens(self):
        """Each request counts as 25 tokens."""
        return 25 * sum(len(self._lines(one)) for one in self.batches.values() if one["status"] == "validating")

    def _keep(self, content):
        self.files[name := f"file-{len(self.files)}"] = content
        return name

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        with form["file"].file as file:
            return web.json_response({"id": self._keep(file.read())})

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _create(self, request):
        order = await request.json()
        assert (order["endpoint"], order["completion_window"]) == ("/v1/chat/completions", "24h")
        batch = {"id": f"batch_{len(self.batches)}", "status": "validating", "output_file_id": None, **order}
        self.batches[batch["id"]] = batch
        if self.queue_limit is not None and self._enqueued_tokens() > self.queue_limit:
            error = {"code": "token_limit_exceeded", "message": self.refusal}
            batch |= {"status": "failed", "errors": {"data": [error]}}
        return await self.after_order() if self.after_order else web.json_response(batch)

    async def _list(self, request):
        """Newest first, one to a page."""
        names = list(self.batches)[::-1]
        rest = names[names.index(request.query["after"]) + 1 :] if "after" in request.query else names
        return web.json_response({"data": [self.batches[name] for name in rest[:1]], "has_more": len(rest) > 1})

    async def _look(self, request):
        if (batch := self.batches.get(request.match_info["id"])) is None:
            return web.json_response({"error": {"message": "No batch found"}}, status=404)
        if batch["status"] == "validating" and not self.is_held:
            results = {"output_file_id": [], "error_file_id": []}
            for line in reversed(self._lines(batch)[: self.answers_at_most]):
                body = line["body"]
                received = Received(body["model"], body["messages"][-1]["content"], body, request.headers, "batch", 0)
                self.requests.append(received)
                answer = await self._answer(received)
                result = {
                    "custom_id": line["custom_id"],
                    "response": {"status_code": answer.status, "body": answer.body},
                }
                results["output_file_id" if answer.status == 200 else "error_file_id"].append(json.dumps(result))
            batch |= {name: self._keep("\n".join(lines).encode()) for name, lines in results.items() if lines}
            batch["status"] = self.ending
        return web.json_response(batch)
