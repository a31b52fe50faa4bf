import pytest
import torch

from formatmix.models.local.linear import Int8Inputs, PackedLinear, can_pack, spare_rows

pytestmark = pytest.mark.slow


def test_products_come_in_few_sizes():
    assert {rows + spare_rows(rows) for rows in range(1, 641)} == {*range(1, 16), *range(16, 641, 16)}


@pytest.mark.parametrize("flags", [{"GenuineIntel"}, {"AuthenticAMD"}, {"AuthenticAMD", "avx512f"}])
@pytest.mark.parametrize("shape", [(0,), (1, 0), (1,), (17,), (1, 32), (3, 7)])
def test_a_packed_layer_gives_the_plain_product(shape, flags, monkeypatch):
    monkeypatch.setattr("formatmix.models.local.linear.cpu_flags", lambda: flags)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    plain, inputs = torch.nn.Linear(24, 40), torch.randn(*shape, 24)
    if not can_pack(plain.weight):
        pytest.skip("this machine has no oneDNN")
    with torch.no_grad():
        torch.testing.assert_close(PackedLinear(plain.weight, plain.bias)(inputs), plain(inputs))


def test_int8_is_near_the_plain_product_whatever_else_is_in_the_batch():
    torch.manual_seed(0)
    plain, inputs = torch.nn.Linear(64, 48), torch.randn(40, 64) * torch.logspace(-2, 2, 40)[:, None]
    packed = PackedLinear(plain.weight, plain.bias, int8=Int8Inputs())
    with torch.no_grad():
        errors = (packed(inputs) - plain(inputs)).norm(dim=-1) / plain(inputs).norm(dim=-1)
        assert 0 < errors.max() < 0.025
        assert torch.equal(packed(inputs)[:1], packed(inputs[:1]))


def test_int8_keeps_small_columns_beside_a_huge_one():
    torch.manual_seed(0)
    plain, inputs = torch.nn.Linear(256, 48, bias=False), torch.randn(40, 256)
    inputs[:, 0] = 100
    with torch.no_grad():
        plain.weight[:, 0] = 0
        error = (PackedLinear(plain.weight, int8=Int8Inputs())(inputs) - plain(inputs)).norm() / plain(inputs).norm()
    # Rounding without the rotation errs by 0.23.
    assert error < 0.1


def test_int8_layers_that_share_their_rounding_give_what_they_give_alone():
    torch.manual_seed(0)
    weights, one, other, shared = torch.randn(2, 48, 64), torch.randn(1, 20, 64), torch.randn(1, 20, 64), Int8Inputs()
    layers = [PackedLinear(weight, int8=shared) for weight in weights]
    for number, inputs in [(0, one), (1, one), (1, other), (0, one)]:
        assert torch.equal(layers[number](inputs), PackedLinear(weights[number], int8=Int8Inputs())(inputs))
