import os
import subprocess
import sys

import pytest

from tests.samples import SMALL_MODEL

pytestmark = pytest.mark.slow

_FETCH = """
import asyncio, sys
from formatmix.models.local import open_local
from formatmix.models.protocol import Request

async def main():
    model = open_local(sys.argv[1], name="model")
    print((await model.ask(Request("What is the capital of France?", 12))).text)
    await model.close()

asyncio.run(main())
"""


def test_a_model_is_fetched_into_an_empty_cache_and_answers(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "HF_HUB_CACHE"}
    finished = subprocess.run(
        [sys.executable, "-c", _FETCH, SMALL_MODEL],
        env=environment | {"HF_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert "Paris" in finished.stdout
    assert list(tmp_path.glob("hub/*/snapshots/*/model.safetensors"))
