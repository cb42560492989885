import pytest
from torch import nn

from bearingbench.errors import UserError
from bearingbench.models.factory import build_network, count_flops
from bearingbench.models.vision import cnn9

SHAPE = (2, 10)


class Ordinary(nn.Module):
    def __init__(self, in_channels=1, class_count=5, width=8):
        super().__init__()
        self.arguments = in_channels, class_count, width


class Required(Ordinary):
    def __init__(self, in_channels, class_count):
        super().__init__(in_channels, class_count)


class Mixed(Ordinary):
    def __init__(self, width, outputs):
        super().__init__(1, outputs, width)


class Positional(Ordinary):
    def __init__(self, input_size=(1, 5), class_count=7):
        super().__init__(input_size[0], class_count)


class Recurrent(nn.LSTM):
    def forward(self, inputs):
        return super().forward(inputs.mT)[0][:, -1]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("Ordinary", {}, (1, 5, 8)),
        ("Ordinary", {"width": 4}, (1, 5, 4)),
        ("Required", {"in_channels": 2, "class_count": 3}, (2, 3, 8)),
        ("Required", {}, (SHAPE, 3, 8)),
        ("Mixed", {"width": 4}, (1, 3, 4)),
        ("Positional", {}, (2, 3, 8)),
    ],
)
def test_a_class_gets_its_own_arguments(name, options, expected):
    assert build_network(f"test_factory:{name}", SHAPE, 3, options).arguments == expected


def test_a_missing_argument_is_named():
    with pytest.raises(UserError, match=r"`options`.*class_count"):
        build_network("test_factory:Required", SHAPE, 3, {"in_channels": 2})


def test_flops_include_recurrent_layers():
    step_count, gate_count = SHAPE[1], 4
    expected = 2 * step_count * gate_count * 3 * (2 + 3)
    assert count_flops("", Recurrent(2, 3, batch_first=True), SHAPE) == expected


def test_an_image_network_takes_any_number_of_channels():
    shapes = [(channel_count, 8, 8) for channel_count in (2, 3, 4)]
    low, middle, high = (count_flops("", cnn9(shape, 3), shape) for shape in shapes)
    assert high - middle == middle - low == 2 * 128 * 9 * 8 * 8
