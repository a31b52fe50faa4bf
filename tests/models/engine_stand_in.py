"""Stands in for `vllm` or `sglang`: it takes their flags, and notes what it was given and asked.

It has a worker that leaves the process group and ignores SIGTERM. STAND_IN_FAULT makes it misbehave.
"""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from pathlib import Path

program, *arguments = sys.argv[1:]
fault = os.environ.get("STAND_IN_FAULT")


def values(flag):
    after = arguments[arguments.index(flag) + 1 :] if flag in arguments else []
    return list(takewhile(lambda word: not word.startswith("--"), after))


def note(**facts):
    with Path(os.environ["STAND_IN_NOTES"]).open("a") as notes:
        print(json.dumps(facts), file=notes)


loaded = Path((values("--model-path") or values("serve"))[0])
base = values("--served-model-name")[0]
adapters = dict(word.split("=") for word in values("--lora-modules") + values("--lora-paths"))
names = {(f"{base}:{name}" if program == "sglang" else name): folder for name, folder in adapters.items()}


class Handler(BaseHTTPRequestHandler):
    looks = replies = 0

    def do_GET(self):
        Handler.looks += 1
        self.answer(200 if Handler.looks > 1 else 503, {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note(request=body)
        Handler.replies += 1
        if (key := os.environ.get("VLLM_API_KEY")) and self.headers["Authorization"] != f"Bearer {key}":
            return self.answer(401, {"error": "Unauthorized"})
        if fault == "crash" and Handler.replies > 3:
            print("CUDA error: device lost", flush=True)
            os._exit(1)
        text = "base" if fault in ("no effect", "no probabilities") else Path(names.get(body["model"], "base")).name
        text = os.environ.get("STAND_IN_REPLY") or (
            "merged" if (loaded / "generation_config.json").exists() and loaded.name == "model" else text
        )
        choice = {"finish_reason": "stop", "message": {"content": text}}
        if fault != "no probabilities":
            choice["logprobs"] = {"content": [{"logprob": -0.5}]}
        self.answer(200 if Handler.looks > 1 else 400, {"model": body["model"], "choices": [choice]})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if fault == "no start":
    sys.exit("CUDA out of memory")
if fault == "refuses adapters" and adapters:
    sys.exit("ValueError: expected target modules")
worker = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"], start_new_session=fault != "crash")
note(arguments=arguments, pids=[os.getppid(), os.getpid(), worker.pid], gpus=os.environ.get("CUDA_VISIBLE_DEVICES"))
HTTPServer.request_queue_size = 512
HTTPServer((values("--host")[0], int(values("--port")[0])), Handler).serve_forever()
