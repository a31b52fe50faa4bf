import pytest

from formatmix.models.config import Options
from formatmix.regression.forgetting import divergence
from formatmix.regression.forgetting.records import GuardReply
from tests.tiny_models import FALLBACK, save_tiny_model

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
def test_a_gpus_batches_give_the_divergences_of_one_reply_at_a_time(tmp_path, monkeypatch, architecture):
    base, tuned = (
        Options(model=save_tiny_model(tmp_path / str(seed), architecture, seed=seed), device="cpu", dtype="float32")
        for seed in (0, 1)
    )
    lengths = [(1, 30), (40, 0), (5, 5), (300, 9), (20, 20), (2, 1)]
    replies = [GuardReply(prompt="p" * asked, lang="en", base="r" * said, tuned="") for asked, said in lengths]
    alone = divergence.with_divergence(base, tuned, replies)
    monkeypatch.setitem(divergence._BATCH_TOKENS, "cpu", 200)
    together = divergence.with_divergence(base, tuned, replies)
    assert [reply.kl_tokens for reply in together] == [said + 1 for _, said in lengths]
    assert [reply.kl for reply in together] == pytest.approx([reply.kl for reply in alone], rel=1e-4)
    assert min(reply.kl for reply in alone) > 0
