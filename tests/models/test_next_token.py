import asyncio

import pytest

from formatmix.core.errors import InputError
from formatmix.models.next_token import NoLogprobsError, next_token_probabilities
from formatmix.models.session import Session
from tests.models.asking import ask, configure
from tests.scripted_server import ScriptedServer, next_tokens, status


def probabilities(spec, prompts, candidates, session=None):
    session = session or Session()

    async def work():
        model = await session.model(spec).open()
        return await asyncio.gather(*(next_token_probabilities(model, prompt, candidates) for prompt in prompts))

    return session.run(work())


def test_a_servers_logprobs_are_added_up_by_word_and_cached(tmp_path):
    listed = next_tokens({"A": 0.5, " A": 0.1, "B": 0.2, "About": 0.1})
    with ScriptedServer(lambda model, prompt: listed) as server:
        config = configure(tmp_path, m={"model": "m", "url": server.url, "temperature": 0.3, "max_tokens": 500})
        for _ in range(2):
            assert probabilities("m", ["Pick."], "ABC", Session(config)) == [pytest.approx([0.6, 0.2, 0])]
        [sent] = server.requests
        assert (sent.body["max_tokens"], sent.body["temperature"], sent.body["logprobs"]) == (1, 1, True)
        assert probabilities("m", ["Pick."], "BA", Session(config)) == [pytest.approx([0.2, 0.6])]
        assert ask("m", ["Pick."], Session(config)) == ["A"]


def test_a_server_without_logprobs_is_named_and_nothing_is_cached():
    with ScriptedServer(lambda model, prompt: "A") as server:
        with pytest.raises(NoLogprobsError, match="returned no logprobs"):
            probabilities(server.spec(), ["Pick."], "AB")
        server.reply = lambda model, prompt: next_tokens({"B": 1.0})
        assert probabilities(server.spec(), ["Pick."], "AB") == [[0, 1]]


def test_a_server_that_refuses_logprobs_stops_the_command():
    refusal = status(400, "logprobs is not supported")
    with ScriptedServer(lambda model, prompt: refusal) as server, pytest.raises(InputError, match="logprobs"):
        probabilities(server.spec(), ["Pick."], "AB")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_local_model_gives_the_probabilities_that_transformers_does(tmp_path, architecture):
    import torch

    from formatmix.pretrained.chat import Chat
    from tests.tiny_models import save_tiny_model, tiny_model

    folder = save_tiny_model(tmp_path / "model", architecture)
    prompts = [f"A shared beginning, and then {ending}" for ending in ("one", "another", "a third")]
    chat, model = Chat.load(folder), tiny_model(architecture).eval()
    found = probabilities(folder, prompts, "ABC", Session(dtype="float32"))
    for ids, ours in zip(chat.prompt_ids(prompts), found, strict=True):
        theirs = model(torch.tensor([ids])).logits[0, -1].softmax(-1)[chat.tokenizer.convert_tokens_to_ids([*"ABC"])]
        assert ours == pytest.approx(theirs.tolist(), rel=1e-3)
    with pytest.raises(InputError, match="no single token for 'Perhaps'"):
        probabilities(folder, prompts, ["Perhaps"])
