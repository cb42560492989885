"""The baseline: one split in plain PyTorch, as a careful researcher writes it.

Eager float32, one seed per process, 1D features precomputed in memory, and SciPy spectrograms per
item in a DataLoader. It reads the pipeline's signals and manifests, and shares no code with it,
so it also checks the pipeline's scores.
"""

import argparse
import json
import pkgutil
import sys
import time
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import signal
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.optim.lr_scheduler import CosineAnnealingLR
from torch.utils.data import DataLoader, Dataset, TensorDataset

FAULTS = ["y_inner", "y_outer", "y_ball"]
OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}
WINDOWS = {"time": 2048, "spectrum": 4096, "cepstrum": 4096, "spectrogram": 11500}


def compute_amplitude(x):
    half = np.abs(np.fft.rfft(x))[..., : x.shape[-1] // 2] / x.shape[-1]
    half[..., 1:] *= 2
    return half


def compute_features(name, x):
    if name == "spectrum":
        return compute_amplitude(x - x.mean(-1, keepdims=True))
    if name == "cepstrum":
        return compute_amplitude(
            signal.detrend(10 * np.log10(np.maximum(compute_amplitude(x) ** 2, 1e-16)))
        )
    if name == "spectrogram":
        taper = signal.windows.hann(104)
        options = {"noverlap": 54, "nfft": 452, "mode": "magnitude", "scaling": "spectrum"}
        return signal.spectrogram(x, window=taper, **options)[2][..., :224, :224]
    return x


class Spectrograms(Dataset):
    def __init__(self, windows, labels, mean=0.0, deviation=1.0):
        self.windows, self.labels, self.mean, self.deviation = windows, labels, mean, deviation

    def __len__(self):
        return len(self.windows)

    def __getitem__(self, row):
        image = (compute_features("spectrogram", self.windows[row]) - self.mean) / self.deviation
        return torch.tensor(image, dtype=torch.float32).repeat(3, 1, 1), self.labels[row]


def augment_batch(name, ranges, mean, deviation, items):
    x, y = (torch.from_numpy(np.stack(column)) for column in zip(*items, strict=True))
    snr = torch.empty(len(x), 1).uniform_(*ranges["snr"])
    gain = torch.empty(len(x), 1).uniform_(*np.log(ranges["gain"])).exp()
    x = gain * (x + torch.randn_like(x) * x.std(1, keepdim=True) * 10 ** (-snr / 20))
    features = torch.tensor(compute_features(name, x.numpy()), dtype=torch.float32)
    return ((features - mean) / deviation)[:, None], y


def build_wdcnn(length):
    layers = [nn.Conv1d(1, 16, 64, 16, 24, bias=False), nn.BatchNorm1d(16)]
    for before, after, padding in [(16, 32, 1), (32, 64, 1), (64, 64, 1), (64, 64, 0)]:
        layers += [nn.MaxPool1d(2), nn.ReLU()]
        layers += [nn.Conv1d(before, after, 3, padding=padding, bias=False), nn.BatchNorm1d(after)]
    layers += [nn.MaxPool1d(2), nn.ReLU(), nn.Flatten(), nn.Linear(64 * (length // 512 - 1), 100)]
    return nn.Sequential(*layers, nn.BatchNorm1d(100), nn.ReLU(), nn.Linear(100, 3))


def build_resnet18(weights):
    from safetensors.torch import load_file
    from torchvision import models

    network = models.resnet18()
    if weights:
        network.load_state_dict(load_file(weights))
    network.fc = nn.Linear(512, 3)
    return network


def load_subset(arguments, subset):
    """Each signal's windows, and a row per window."""
    table = pd.read_parquet(arguments.signals / "signals.parquet")
    table = table[pd.read_csv(arguments.manifest)["side"] == subset]
    samples = np.load(arguments.signals / "samples.npy")
    size = WINDOWS[arguments.representation]
    hop = size - int(arguments.overlap * size)
    windows = [
        np.lib.stride_tricks.sliding_window_view(samples[first : first + length], size)[::hop]
        for first, length in zip(table["offset"], table["length"], strict=True)
    ]
    return windows, table.loc[table.index.repeat([len(part) for part in windows])]


def build_datasets(name, subsets, augment):
    """The training set, the test set, and the function that collates a training batch."""
    labels = [torch.tensor(rows[FAULTS].to_numpy(np.float32)) for _, rows in subsets]
    if name == "spectrogram":
        flat = [[window for part in windows for window in part] for windows, _ in subsets]
        images = (compute_features(name, window) for window in flat[0])
        mean, square = np.mean([(image.mean(), (image**2).mean()) for image in images], axis=0)
        scaling = (mean, np.sqrt(square - mean**2))
        return *(Spectrograms(x, y, *scaling) for x, y in zip(flat, labels, strict=True)), None
    features = [
        torch.from_numpy(
            np.concatenate([compute_features(name, part) for part in windows], dtype="f4")
        )
        for windows, _ in subsets
    ]
    mean, deviation = features[0].mean(), features[0].std()
    scaled = [x.sub_(mean).div_(deviation)[:, None] for x in features]
    train, test = (TensorDataset(x, y) for x, y in zip(scaled, labels, strict=True))
    if not augment:
        return train, test, None
    train = list(zip(chain(*subsets[0][0]), labels[0].numpy(), strict=True))
    return train, test, partial(augment_batch, name, augment, mean, deviation)


def run_baseline(arguments):
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    subsets = [load_subset(arguments, subset) for subset in ("train", "test")]
    train, test, collate = build_datasets(arguments.representation, subsets, arguments.augment)
    images = arguments.representation == "spectrogram"
    shape = tuple(test[0][0].shape)
    if ":" in arguments.network:
        sys.path.insert(0, ".")
        network = pkgutil.resolve_name(arguments.network)(shape, 3).to(device)
    else:
        network = (build_resnet18(arguments.weights) if images else build_wdcnn(shape[1])).to(
            device
        )
    optimizer = OPTIMIZERS[arguments.optimizer](
        network.parameters(), arguments.learning_rate, weight_decay=arguments.weight_decay
    )
    workers = arguments.workers if images else 0
    drop_last = len(train) % arguments.batch_size == 1
    loader = DataLoader(
        train,
        arguments.batch_size,
        True,
        num_workers=workers,
        collate_fn=collate,
        drop_last=drop_last,
    )
    scheduler = None
    if arguments.schedule == "cosine":
        scheduler = CosineAnnealingLR(optimizer, arguments.epochs * len(loader))

    started = time.perf_counter()
    for _ in range(arguments.epochs):
        for x, y in loader:
            optimizer.zero_grad()
            loss = nn.functional.binary_cross_entropy_with_logits(
                network(x.to(device)), y.to(device)
            )
            loss.backward()
            optimizer.step()
            if scheduler:
                scheduler.step()

    network.eval()
    with torch.no_grad():
        batches = DataLoader(test, 128, num_workers=workers)
        logits = torch.cat([network(x.to(device)).cpu() for x, _ in batches]).numpy()
    seconds = time.perf_counter() - started
    rows = subsets[1][1]
    masks = [(rows["location"] == end).to_numpy() for end in rows["location"].unique()]
    score = np.mean([roc_auc_score(rows[FAULTS][mask], logits[mask]) for mask in masks])
    print(json.dumps({"macro_auroc": score, "seconds_per_run": seconds}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signals", type=Path, help="a directory in data/derived/signals")
    parser.add_argument("manifest", type=Path, help="a split's CSV file")
    parser.add_argument("representation", choices=WINDOWS)
    parser.add_argument("--network", required=True, help="wdcnn, resnet18 or module:factory")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--learning-rate", type=float, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--overlap", type=float, default=0.97)
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="adam")
    parser.add_argument("--weight-decay", type=float, default=0)
    parser.add_argument("--schedule", choices=["constant", "cosine"], default="constant")
    parser.add_argument("--augment", type=json.loads, help="the ranges of snr and gain, as JSON")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--workers", type=int, default=2)
    run_baseline(parser.parse_args())
