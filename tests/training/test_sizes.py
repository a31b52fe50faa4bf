from formatmix.training.recipe import Recipe
from formatmix.training.sizes import gpu_micro_batch_tokens

GB = 10**9
EIGHT_BILLION = {"hidden_size": 4096, "num_hidden_layers": 32, "intermediate_size": 14336, "vocab_size": 128256}


def test_the_default_batch_grows_with_the_mix_and_leaves_enough_steps():
    sizes = {rows: Recipe().for_mix(rows).batch_size for rows in (1, 6_399, 6_400, 12_800, 25_600, 10**7)}
    assert list(sizes.values()) == [16, 16, 32, 64, 128, 128]
    assert Recipe(batch_size=4).for_mix(10**7).batch_size == 4


def test_a_gpus_micro_batch_follows_the_memory_that_the_model_leaves():
    def tokens(free, trained=42_000_000, config=EIGHT_BILLION):
        return gpu_micro_batch_tokens(config, free, trained, value_bytes=2)

    assert tokens(8 * GB) == 512
    assert 3_500 < tokens(64 * GB) < 4_500
    assert tokens(109 * GB, trained=8 * 10**9) < tokens(64 * GB)
    assert tokens(78 * GB, config={"hidden_size": 576, "num_hidden_layers": 30, "vocab_size": 49152}) == 16_384
    assert tokens(78 * GB, config={}) == 512
