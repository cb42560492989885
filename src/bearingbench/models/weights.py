"""Pretrained weights, fetched once and kept as safetensors."""

import pickle
import shutil
from pathlib import Path

from bearingbench.errors import UserError
from bearingbench.models.registry import Pretrained
from bearingbench.storage.download import DownloadError, download_file

WEIGHTS_FILE = "weights.safetensors"


def fetch_weights(source: Pretrained | Path, directory: Path) -> None:
    if isinstance(source, Path):
        _convert_weights(source, directory / WEIGHTS_FILE)
        return
    # `directory` is temporary, so the partial file goes beside it, where a later run finds it.
    fetched = directory.with_name(f"download-{source.sha256[:16]}{Path(source.url).suffix}")
    try:
        download_file(source.url, fetched, source.sha256, progress=True)
    except DownloadError as error:
        raise UserError(
            f"The pretrained weights at {source.url} could not be fetched: {error}. "
            "Run again to resume, or get that file another way and set `weights: PATH`."
        ) from error
    _convert_weights(fetched, directory / WEIGHTS_FILE)
    fetched.unlink()


def _convert_weights(source: Path, target: Path) -> None:
    from safetensors import SafetensorError, safe_open

    try:
        if source.suffix == ".safetensors":
            with safe_open(source, "np"):
                shutil.copyfile(source, target)
        else:
            import torch
            from safetensors.torch import save

            state = torch.load(source, map_location="cpu", weights_only=True)
            target.write_bytes(save({k: v.contiguous().clone() for k, v in state.items()}))
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        AttributeError,
        EOFError,
    ) as error:
        raise UserError(
            f"{source} is not a state dictionary in a .safetensors or .pth file. "
            "Name such a file as `weights`."
        ) from error
