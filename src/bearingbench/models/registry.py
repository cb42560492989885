"""The built-in models and representations. To add one, write its factory and list it here.

Keys and model files contain the names, which never change; the import paths may. Increment an
entry's `revision` when its output changes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bearingbench.storage.models import VERSION_1_NAMES


@dataclass(frozen=True)
class Pretrained:
    url: str
    sha256: str
    """The checksum, or as much of its beginning as the publisher gives."""


@dataclass(frozen=True)
class Factory:
    path: str
    options: dict[str, Any] = field(default_factory=dict)
    pretrained: Pretrained | None = None
    revision: int = 1


class Representation(NamedTuple):
    path: str
    window: int
    """The default window length in samples."""
    revision: int = 1
    order_analysis: bool = False
    """Whether it uses speed and geometry. If so, it gets each rig at its native sample rate."""


def _create_hugging_face_factory(name: str, commit: str, sha256: str) -> Factory:
    url = f"https://huggingface.co/timm/{name}.tv_in1k/resolve/{commit}/model.safetensors"
    return Factory(_TORCHVISION, {"name": name}, Pretrained(url, sha256))


def _create_pytorch_factory(name: str, sha256: str) -> Factory:
    url = f"https://download.pytorch.org/models/{name}-{sha256}.pth"
    return Factory(_TORCHVISION, {"name": name}, Pretrained(url, sha256))


_TORCHVISION = "bearingbench.models.vision:torchvision_network"

# All weights are torchvision's IMAGENET1K_V1.
NETWORKS = {
    "wdcnn": Factory("bearingbench.models.wdcnn:wdcnn"),
    "cnn7": Factory("bearingbench.models.vision:cnn7"),
    "cnn9": Factory("bearingbench.models.vision:cnn9"),
    "resnet18": _create_hugging_face_factory(
        "resnet18",
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    "resnet34": _create_hugging_face_factory(
        "resnet34",
        "1b7b21cca82ff974d341713f777bf740c2db38c4",
        "0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235",
    ),
    "resnet50": _create_hugging_face_factory(
        "resnet50",
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
    "resnet101": _create_pytorch_factory("resnet101", "63fe2227"),
    "mobilenet-v3-large": _create_pytorch_factory("mobilenet_v3_large", "8738ca79"),
    "regnet-x-1-6gf": _create_pytorch_factory("regnet_x_1_6gf", "e3633e7f"),
    "convnext-tiny": _create_pytorch_factory("convnext_tiny", "983f1562"),
    "swin-v2-tiny": _create_pytorch_factory("swin_v2_t", "b137f0e2"),
    "vit-b-16": _create_pytorch_factory("vit_b_16", "c867db91"),
    "efficientnet-v2-small": _create_pytorch_factory("efficientnet_v2_s", "dd5fe13b"),
    "maxvit-t": _create_pytorch_factory("maxvit_t", "bc5ab103"),
}

ESTIMATORS = {
    "orders": Factory("bearingbench.order_analysis.scorers:OrdersDetector"),
    "rig-invariant": Factory("bearingbench.order_analysis.invariant:RigInvariantDetector"),
    "envelope": Factory("bearingbench.order_analysis.textbook:EnvelopeRule"),
    "forest": Factory("bearingbench.models.baselines:build_forest"),
    "svm": Factory("bearingbench.models.baselines:build_svm"),
}

REPRESENTATIONS = {
    "time": Representation("bearingbench.features.representations:time", 2048),
    "spectrum": Representation("bearingbench.features.representations:spectrum", 4096),
    "cepstrum": Representation("bearingbench.features.representations:cepstrum", 4096),
    "spectrogram": Representation("bearingbench.features.representations:spectrogram", 11500),
    "orders": Representation(
        "bearingbench.order_analysis.features:compute_order_features", 11500, order_analysis=True
    ),
    "rig-invariant": Representation(
        "bearingbench.order_analysis.invariant_features:compute_invariant_features",
        11500,
        order_analysis=True,
    ),
    "envelope": Representation(
        "bearingbench.order_analysis.textbook:compute_envelope_peaks", 11500, order_analysis=True
    ),
    "statistics": Representation("bearingbench.features.statistics:compute_statistics", 11500),
}


def list_built_ins() -> Iterator[tuple[str, str, Factory | Representation]]:
    """The kind, stable name and entry of each. All torchvision networks share one factory."""
    for name, factory in NETWORKS.items():
        yield "network", "torchvision" if factory.path == _TORCHVISION else name, factory
    yield from (("estimator", *item) for item in ESTIMATORS.items())
    yield from (("representation", *item) for item in REPRESENTATIONS.items())


def is_order_analysis(representation: str | None) -> bool:
    entry = REPRESENTATIONS.get(get_stable_name(representation or ""))
    return bool(entry and entry.order_analysis)


def get_stable_name(path: str) -> str:
    """The name of a built-in, or `path` itself for the user's code."""
    return next((name for _, name, entry in list_built_ins() if entry.path == path), path)


def get_import_path(kind: str, name: str) -> str:
    """The inverse of `get_stable_name`."""
    key = (kind, VERSION_1_NAMES[kind].get(name, name))
    return next((item[2].path for item in list_built_ins() if item[:2] == key), name)


def get_factory(kind: str, name: str) -> Factory:
    factories = NETWORKS if kind == "network" else ESTIMATORS
    return factories.get(name) or Factory(get_import_path(kind, name))
