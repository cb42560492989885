"""The paragraph of methods.md on one experiment's input, model, training and tuning."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from bearingbench.evaluation.design import load_design
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.models.registry import get_factory, get_stable_name
from bearingbench.report.results import format_options
from bearingbench.report.table import escape_markdown
from bearingbench.training.tuning import read_tuning_result

_REPRESENTATIONS = {
    "time": "its samples",
    "spectrum": "its one-sided amplitude spectrum",
    "cepstrum": "its cepstrum (the amplitude spectrum of the detrended spectrum in decibels)",
    "spectrogram": "its magnitude spectrogram (104-sample Hann frames, hop 50, 452-point DFT), "
    "cropped to at most 224 by 224",
    "statistics": "time- and frequency-domain statistics",
    "envelope": "the peaks of its squared envelope spectrum at the fault frequencies, in the band "
    "of highest kurtosis [@randall2011]",
    "orders": "the harmonics of the fault frequencies in its envelope spectra [@randall2011], its "
    "level and its spectral shape",
    "rig-invariant": "gain-invariant features of its envelope spectra [@randall2011]",
}
_MODELS = {
    "wdcnn": "WDCNN [@zhang2017]",
    "cnn7": "the convolutional network CNN7, reconstructed from [@rosa2024]",
    "cnn9": "the convolutional network CNN9, reconstructed from [@rosa2024]",
    **{f"resnet{depth}": f"ResNet-{depth} [@he2016]" for depth in (18, 34, 50, 101)},
    "mobilenet-v3-large": "MobileNetV3-Large [@howard2019]",
    "regnet-x-1-6gf": "RegNetX-1.6GF [@radosavovic2020]",
    "convnext-tiny": "ConvNeXt-T [@liu2022convnext]",
    "swin-v2-tiny": "Swin Transformer V2-T [@liu2021swin]",
    "vit-b-16": "ViT-B/16 [@dosovitskiy2021]",
    "efficientnet-v2-small": "EfficientNetV2-S [@tan2021]",
    "maxvit-t": "MaxViT-T [@tu2022]",
    "forest": "a random forest [@breiman2001] per fault type, fitted on at most 1,500 windows per "
    "class",
    "svm": "a support vector machine [@cortes1995] per fault type, fitted on the standardized "
    "features of at most 1,500 windows per class",
    "envelope": "an untrained rule on those peaks",
    "orders": "a product of constrained logistic regressions for damage and for fault type",
    "rig-invariant": "a sign-constrained logistic regression per fault type, shrunk toward a prior "
    "that was fitted on simulated rigs",
}
_OPTIMIZERS = {
    "adam": "Adam [@kingma2015]",
    "adamw": "AdamW [@loshchilov2019]",
    "sgd": "stochastic gradient descent with momentum 0.9",
}
_SCHEDULES = {"constant": "was constant", "cosine": "fell to zero on a cosine [@loshchilov2017]"}
_LOSSES = {"bce": "the binary cross-entropy", "focal": "the focal loss [@lin2017] (exponent 2)"}
_AUGMENTATIONS = {
    "snr": "white Gaussian noise at a uniform signal-to-noise ratio of {} dB",
    "gain": "a log-uniform gain of {}",
}


def format_range(values: Iterable[float]) -> str:
    low, *_, high = sorted([*values] * 2)
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def describe_model(experiment: ExperimentRuns) -> str:
    settings = experiment.settings
    sentences = list(_iter_input(experiment))
    if settings["external"]:
        return " ".join([*sentences, "*Describe the model: its logits were submitted externally.*"])
    model = _describe_component(_MODELS, settings["network"] or settings["estimator"])
    options = escape_markdown(format_options(settings["options"]))
    sentences.append(f"The model was {model}{f', with {options}' * bool(options)}.")
    if settings["per_location"]:
        sentences.append("A separate model was trained for each sensor location.")
    if settings["train_fraction"] < 1:
        fraction = f"{100 * settings['train_fraction']:g}%"
        sentences.append(f"Only the first {fraction} of each training signal was used.")
    if settings["network"]:
        sentences += _iter_training(settings)
    if experiment.choice:
        sentences += _iter_tuning(read_tuning_result(experiment.choice))
    if seed := settings.get("seed"):
        sentences.append(f"The base random seed was {seed}.")
    return " ".join(sentences)


def _describe_component(descriptions: dict[str, str], name: str) -> str:
    """A built-in's description, or the import path of the user's code."""
    return descriptions.get(get_stable_name(name)) or escape_markdown(name)


def _iter_input(experiment: ExperimentRuns) -> Iterator[str]:
    settings, (signals, _) = experiment.settings, load_design(experiment)
    window_rate, overlap = signals["window_rate"].iloc[0], f"{100 * settings['overlap']:g}%"
    length = f"{settings['window'] / window_rate:.3g} s"
    if (signals["rate"] == window_rate).all():
        length = f"{settings['window']} samples ({length})"
    yield (
        f"Signals at {format_range(signals['rate'])} Hz were cut into windows of {length} with "
        f"{overlap} overlap."
    )
    if channels := settings.get("channels"):
        names = escape_markdown(", ".join(map(str, channels)))
        is_single = len(channels) == 1
        yield (
            f"Only channel {names} was used."
            if is_single
            else f"Channels {names} formed one input."
        )
    if name := settings["representation"]:
        yield f"Each window was represented by {_describe_component(_REPRESENTATIONS, name)}."
    if experiment.uses_order_analysis:
        yield "These features use the shaft speed and the bearing geometry."


def _iter_training(settings: dict[str, Any]) -> Iterator[str]:
    if weights := settings["weights"]:
        source = "were random" if weights == "none" else f"came from {escape_markdown(weights)}"
        yield f"The initial weights {source}."
    elif get_factory("network", settings["network"]).pretrained:
        yield "It was initialized with torchvision's ImageNet weights [@deng2009]."
    yield "Inputs were standardized with statistics of each split's training windows."
    decay = f" and weight decay {settings['weight_decay']:g}" * bool(settings["weight_decay"])
    loss = _LOSSES.get(settings["loss"]) or f"the loss {escape_markdown(settings['loss'])}"
    yield f"Training minimized {loss} with {_OPTIMIZERS[settings['optimizer']]}{decay}."
    if not settings["tune"]:
        yield f"It used {_format_candidate(settings)}."
    yield f"The learning rate {_SCHEDULES[settings['schedule']]}."
    if augment := settings["augment"]:
        if isinstance(augment, dict):
            parts = [_AUGMENTATIONS[key].format(format_range(augment[key])) for key in augment]
        else:
            parts = [escape_markdown(augment)]
        yield f"The waveform of each training window was augmented with {' and '.join(parts)}."


def _iter_tuning(result: dict[str, Any]) -> Iterator[str]:
    candidates = [trial["cell"] for trial in result["trials"]]
    values = [candidate.get("options", candidate) for candidate in candidates]
    grid = "; ".join(
        f"up to {values[0][name]} epochs"
        if name == "epochs" and "options" not in candidates[0]
        else f"{name} in {', '.join(dict.fromkeys(str(value[name]) for value in values))}"
        for name in values[0]
    )
    yield f"A grid search ({escape_markdown(grid)}) maximized the validation macro AUROC,"
    if "splits" in result:
        counts = Counter(_format_candidate(split["chosen"]) for split in result["splits"])
        selections = (
            f"{text} ({n} of {counts.total()} splits)" for text, n in counts.most_common()
        )
        yield f"on folds within each split's training data. It selected {'; '.join(selections)}."
    else:
        yield "once, on three folds over all bearings of the training rigs."
        yield f"It selected {_format_candidate(result['chosen'])}."


def _format_candidate(values: dict[str, Any]) -> str:
    if "batch_size" not in values:
        return escape_markdown(format_options(values["options"]))
    return (
        f"a batch size of {values['batch_size']}, a learning rate of {values['learning_rate']:g} "
        f"and {values['epochs']} epoch{'s' * (values['epochs'] != 1)}"
    )
