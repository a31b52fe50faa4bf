import pytest
import torch

from formatmix.models.local.linear import PackedLinear, can_pack, spare_rows


def test_products_come_in_few_sizes():
    assert {rows + spare_rows(rows) for rows in range(1, 641)} == {*range(1, 16), *range(16, 641, 16)}


@pytest.mark.parametrize("shape", [(0,), (1, 0), (1,), (17,), (1, 32), (3, 7)])
def test_a_packed_layer_gives_the_plain_product(shape):
    torch.manual_seed(0)
    plain, inputs = torch.nn.Linear(24, 40), torch.randn(*shape, 24)
    if not can_pack(plain.weight):
        pytest.skip("this machine has no oneDNN")
    with torch.no_grad():
        torch.testing.assert_close(PackedLinear(plain.weight, plain.bias)(inputs), plain(inputs))
