"""The protocols by name. To add one, subclass `base.Splitter` and list it in `SPLITTERS`.

    splitter = create_splitter("side-disjoint", sampling="balanced")
    run_count = splitter.get_run_count(30)  # 60
    split_files.write_split_files(signals, splitter, run_count, directory)
    folds = list(splitter.generate_validation_splits(signals, split_files.read_split(directory, 0)))

A cache key needs `splitter.name`, `splitter.revision` and `dataclasses.asdict(splitter)`, and
`create_splitter(splitter.name, **asdict(splitter))` restores the splitter. Test its attributes
(`leaky`, `pooled`, `score_groups`, `uses_ratio`), never its name.

`sampling="independent"` gives the splits of version 0.1. So does a splitter without
`uses_sampling`, whose `sampling` is always "independent", so that the setting leaves its key alone.

Two splitters are not `selectable`: `transfer` serves an experiment with a `test_dataset`, and
`tuning` gives the paper's `spec.FOLD_COUNT` folds over all bearings of the training datasets.
"""

from bearingbench.errors import UserError, suggest_name
from bearingbench.protocols import cross_rig, splitters
from bearingbench.protocols.base import Sampling, Splitter

SPLITTERS: dict[str, type[Splitter]] = {
    splitter.name: splitter
    for splitter in (
        splitters.BearingWiseSplitter,
        splitters.CrossLoadSplitter,
        cross_rig.CrossRigSplitter,
        splitters.BySizeSplitter,
        splitters.SideDisjointSplitter,
        splitters.ByLoadSplitter,
        splitters.RandomWindowSplitter,
        cross_rig.TransferSplitter,
        splitters.PaperTuningSplitter,
    )
}


def list_protocol_names() -> list[str]:
    """The valid values of the setting `protocol`."""
    return [name for name, splitter in SPLITTERS.items() if splitter.selectable]


def create_splitter(
    name: str = "bearing-wise", ratio: str = "2:1", sampling: Sampling = "independent"
) -> Splitter:
    if name not in SPLITTERS:
        suggestion = suggest_name(name, list_protocol_names())
        raise UserError(f"protocol='{name}' is unknown. {suggestion}")
    splitter = SPLITTERS[name]
    return splitter(ratio, sampling if splitter.uses_sampling else "independent")
