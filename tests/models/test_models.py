import copy
import math

import pytest
import torch
from safetensors.torch import load_file, save_file
from torchvision.models import get_model_weights, resnet18

from bearingbench.errors import UserError
from bearingbench.imports import load_callable
from bearingbench.models.registry import NETWORKS, Factory
from bearingbench.models.vision import torchvision_network
from bearingbench.models.weights import WEIGHTS_FILE, fetch_weights

IMAGE = (1, 224, 224)
# Table 1, and the last digit that it gives. It counts torchvision's networks with 1000 classes.
TABLE_1 = [
    ("wdcnn", (1, 2048), 53.5e3, 0.1e3),
    ("wdcnn", (1, 1024), 40.7e3, 0.1e3),
    ("cnn7", IMAGE, 40e6, 1e6),
    ("cnn9", IMAGE, 2.8e6, 0.1e6),
    *(
        (name, IMAGE, millions * 1e6, 0.1e6)
        for name, millions in {
            "resnet18": 11.7,
            "resnet34": 21.8,
            "resnet50": 25.6,
            "resnet101": 44.5,
            "mobilenet-v3-large": 5.5,
            "regnet-x-1-6gf": 9.2,
            "convnext-tiny": 28.6,
            "swin-v2-tiny": 28.4,
            "vit-b-16": 86.6,
            "efficientnet-v2-small": 21.5,
            "maxvit-t": 30.9,
        }.items()
    ),
]


def build_toy_network(shape, outputs):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(math.prod(shape), outputs))


def list_network_cases():
    """Every registered network, on its input in Table 1 or else a 1D one, and a toy network."""
    factories = NETWORKS | {"toy": Factory("test_models:build_toy_network")}
    for name, factory in factories.items():
        rows = [row[1:] for row in TABLE_1 if row[0] == name] or [((1, 2048), None, None)]
        yield from (pytest.param(factory, *row, id=name) for row in rows)


@pytest.mark.parametrize(
    ("factory", "shape", "parameter_count", "precision"), [*list_network_cases()]
)
def test_network_contract(factory, shape, parameter_count, precision):
    network = load_callable(factory.path)(shape, 3, **factory.options)
    if parameter_count:
        head = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear)][-1]
        stock_head = 997 * (head.in_features + 1) if factory.pretrained else 0
        count = sum(parameter.numel() for parameter in network.parameters()) + stock_head
        assert count == pytest.approx(parameter_count, abs=precision)

    inputs = torch.randn(1 if shape == IMAGE else 4, *shape)
    first = next(network.parameters())
    before = first.detach().clone()
    logits = network(inputs)
    torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.ones_like(logits)).backward()
    torch.optim.Adam([first], 1e-3).step()
    assert not torch.equal(first, before)
    with torch.no_grad():
        scores = network.eval()(inputs)
    assert scores.shape == (len(inputs), 3)
    assert scores.isfinite().all()


def test_a_grey_image_trains_like_three_equal_channels(tmp_path):
    stock = resnet18()
    torch.save(stock.state_dict(), tmp_path / "own.pth")
    fetch_weights(tmp_path / "own.pth", tmp_path)
    ours = torchvision_network((1, 64, 64), 3, "resnet18", tmp_path / WEIGHTS_FILE).double()
    stock.double().fc = copy.deepcopy(ours.fc)
    images = torch.randn(4, 1, 64, 64).double()
    outputs = [ours(images), stock(images.repeat(1, 3, 1, 1))]
    torch.testing.assert_close(*outputs)
    sum(outputs).square().sum().backward()
    torch.testing.assert_close(
        ours.conv1.parametrizations.weight.original.grad, stock.conv1.weight.grad
    )


def test_a_grey_image_is_channels_last_from_the_first_layer():
    first = torchvision_network(IMAGE, 3, "resnet18").conv1
    assert first(torch.ones(2, *IMAGE)).is_contiguous(memory_format=torch.channels_last)


def test_addresses_on_pytorchs_host_are_torchvisions_own():
    hosted = [
        factory
        for factory in NETWORKS.values()
        if factory.pretrained and ".pth" in factory.pretrained.url
    ]
    published = [get_model_weights(factory.options["name"]).IMAGENET1K_V1.url for factory in hosted]
    assert [factory.pretrained.url for factory in hosted] == published != []


def test_wrong_weights_are_refused(tmp_path):
    (tmp_path / "page.pth").write_text("<html>")
    with pytest.raises(UserError, match=r"page\.pth is not a state dictionary"):
        fetch_weights(tmp_path / "page.pth", tmp_path)
    save_file({"other": torch.ones(1)}, tmp_path / WEIGHTS_FILE)
    with pytest.raises(UserError, match="do not fit"):
        torchvision_network(IMAGE, 3, "resnet18", tmp_path / WEIGHTS_FILE)


@pytest.mark.slow
def test_published_weights_arrive_and_fit(tmp_path):
    fetch_weights(NETWORKS["resnet18"].pretrained, tmp_path)
    network = torchvision_network(IMAGE, 3, "resnet18", tmp_path / WEIGHTS_FILE)
    published = load_file(tmp_path / WEIGHTS_FILE)["layer4.1.conv2.weight"]
    assert torch.equal(network.layer4[1].conv2.weight, published)
