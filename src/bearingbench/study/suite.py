"""From settings to the experiments and tables that they ask for."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bearingbench.datasets.pool import InvalidPoolError, list_names
from bearingbench.datasets.registry import DATASETS, PUBLIC_DATASETS, create_dataset
from bearingbench.errors import UserError, suggest_name
from bearingbench.models.registry import ESTIMATORS, NETWORKS, REPRESENTATIONS
from bearingbench.protocols.base import Splitter
from bearingbench.protocols.registry import SPLITTERS, create_splitter
from bearingbench.study.settings import NETWORK_TRAINING_KEYS, Experiment, Settings, Suite

_NETWORK_KEYS = NETWORK_TRAINING_KEYS | {"weights"}
_SINGLE_CHANNEL_ESTIMATORS = ("orders", "rig-invariant", "envelope")
_FITTING_KEYS = {"options", "tune", "grid", "per_location", "train_fraction", "seed", "test_snr"}


@dataclass(frozen=True)
class Selection:
    experiments: dict[str, Experiment]
    tables: dict[str, list[str]]
    figures: list[str]


def select_experiments(settings: Settings) -> Selection:
    _check_names(settings)
    if settings.suite not in settings.suites:
        raise _create_unknown_name_error("suite", settings.suite, settings.suites)
    suite = settings.suites[settings.suite]
    tables: dict[str, list[str]] = {}

    def expand_names(entries: list[str]) -> list[str]:
        names = [name for entry in entries for name in _expand_study(entry, settings, tables)]
        return [*names, *_list_within_rig_names(names, settings, suite)]

    names = expand_names(settings.only or suite.experiments)
    for title, entries in suite.tables.items():
        tables[title] = expand_names(entries)
        names += [] if settings.only else tables[title]
    experiments = {name: _resolve_experiment(name, settings, suite) for name in names}
    if not experiments:
        raise UserError(f"The suite '{settings.suite}' is empty. List some `experiments` in it.")
    for name in suite.figures:
        _resolve_experiment(name, settings, suite)
    selected_tables = {
        title: [name for name in rows if name in experiments] for title, rows in tables.items()
    }
    figures = [name for name in suite.figures if name in experiments] or names[:1]
    return Selection(
        experiments, {title: rows for title, rows in selected_tables.items() if rows}, figures
    )


def list_experiment_names(settings: Settings) -> list[str]:
    """Each experiment, alone and with each variant that it can take."""
    suite, names = settings.suites[settings.suite], []
    for base in settings.experiments:
        for name in (base, *(f"{base}+{variant}" for variant in _get_variants(settings))):
            with suppress(UserError):
                _resolve_experiment(name, settings, suite)
                names.append(name)
    return names


def create_experiment_splitter(experiment: Experiment) -> Splitter:
    is_transfer = experiment.test_dataset and not SPLITTERS[experiment.protocol].holds_out_rigs
    name = "transfer" if is_transfer else experiment.protocol
    return create_splitter(name, experiment.ratio, experiment.sampling or "balanced")


def is_experiment_defined(name: str, settings: Settings) -> bool:
    base, *variants = name.split("+")
    valid_variants = {*_get_variants(settings), *_list_dataset_names(settings)}
    return base in settings.experiments and valid_variants >= set(variants)


def _get_variants(settings: Settings) -> dict[str, Experiment]:
    studies = settings.studies.values()
    return {name: variant for study in studies for name, variant in study.variants.items()}


def _list_dataset_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*DATASETS, *settings.datasets, *PUBLIC_DATASETS]))


def _list_rigs(settings: Settings) -> tuple[list[str], list[str]]:
    """The training rigs and test rigs of a suite with `cross_rig`."""
    if settings.rigs:
        return settings.rigs, settings.test_rigs
    names = [name for name in ("cwru", *settings.datasets) if name not in settings.test_rigs]
    datasets = [create_dataset(name, settings.get_dataset_settings(name)) for name in names]
    rigs = [dataset.name for dataset in datasets if dataset.has_bearing_identities()]
    return rigs, [*(name for name in names if name not in rigs), *settings.test_rigs]


def _list_within_rig_names(names: list[str], settings: Settings, suite: Suite) -> list[str]:
    if suite.cross_rig is None:
        return []
    if len(rigs := _list_rigs(settings)[0]) < 2:
        raise InvalidPoolError(
            f"The suite '{settings.suite}' needs two rigs or more, but has only {rigs}. Add yours "
            "under `datasets`, or list them, as in `rigs: [cwru, uored, hust]`."
        )
    cross_rig_names = [name for name in names if not set(name.split("+")[1:]) & set(rigs)]
    return [f"{name}+{rig}" for name in cross_rig_names for rig in rigs]


def _check_names(settings: Settings) -> None:
    suffixes = [*settings.studies, *(n for s in settings.studies.values() for n in s.variants)]
    for name in [*settings.experiments, *suffixes]:
        if "+" in name:
            raise UserError(f"The name '{name}' contains a +, which marks a variant. Rename it.")
        if suffixes.count(name) > 1:
            raise UserError(f"'{name}' names more than one study or variant. Rename one of them.")
    for name in DATASETS.keys() & settings.datasets.keys():
        raise UserError(f"datasets.{name} is the name of a built-in dataset. Choose another.")


def _expand_study(entry: str, settings: Settings, tables: dict[str, list[str]]) -> list[str]:
    base, _, last = entry.rpartition("+")
    if not base or last not in settings.studies:
        return [entry]
    study = settings.studies[last]
    rows = [base, *(f"{base}+{variant}" for variant in study.variants)]
    tables[f"{study.title}: {base}"] = rows
    return rows


def _resolve_experiment(name: str, settings: Settings, suite: Suite) -> Experiment:
    base, *changes = name.split("+")
    if base not in settings.experiments:
        raise _create_unknown_name_error("experiment", base, settings.experiments)
    # A dataset's name is also a variant: training and testing within that rig.
    variants = {
        dataset: Experiment(dataset=dataset, test_dataset=None)
        for dataset in _list_dataset_names(settings)
        if dataset in changes
    } | _get_variants(settings)
    base_values = settings.experiments[base].model_dump(exclude_unset=True)
    variant_values: dict[str, Any] = {}
    for change in changes:
        if change not in variants:
            raise _create_unknown_name_error(
                "variant or study", change, [*variants, *settings.studies]
            )
        variant_values |= variants[change].model_dump(exclude_unset=True)
    ignored = _list_ignored_keys(base_values | variant_values)
    for key in sorted(ignored & (base_values | variant_values).keys()):
        scope = "a `network`" if key in _NETWORK_KEYS else "another kind of model"
        raise UserError(
            f"`{key}` has no effect on the experiment '{name}': it applies to {scope}. Remove it."
        )
    # A variant overrides the suite, or its settings would contradict its name.
    values = base_values | suite.set.model_dump(exclude_unset=True)
    if suite.cross_rig and "dataset" not in variant_values:
        rigs, test_rigs = _list_rigs(settings)
        values |= {"dataset": rigs, "test_dataset": test_rigs, "protocol": "cross-rig"}
        values |= suite.cross_rig.model_dump(exclude_unset=True)
    values |= variant_values
    if values.get("protocol") == "cross-rig":
        values.setdefault("splits", 1)  # Its splits are fixed, so more only repeat them.
    values |= settings.model_dump(include={"splits", "epochs", "sampling"}, exclude_none=True)
    experiment = Experiment(**{key: value for key, value in values.items() if key not in ignored})
    if experiment.protocol == "cross-rig" and experiment.tune == "paper":
        raise InvalidPoolError(
            f"In the experiment '{name}': `tune: paper` would select on the held-out rigs. "
            "Use `tune: true`."
        )
    try:
        return _complete_experiment(experiment, settings)
    except UserError as error:
        raise UserError(f"In the experiment '{name}': {error}") from error


def _list_ignored_keys(values: dict[str, Any]) -> set[str]:
    if values.get("network"):
        return {"grid"}
    if values.get("external"):
        return _NETWORK_KEYS | _FITTING_KEYS
    return _NETWORK_KEYS if values.get("estimator") else set()


def _complete_experiment(experiment: Experiment, settings: Settings) -> Experiment:
    """The experiment with its window filled in, once its settings are known to fit together."""
    if sum(map(bool, (experiment.network, experiment.estimator, experiment.external))) != 1:
        raise UserError("give exactly one of `network`, `estimator` and `external`.")
    for kind, value, valid_names in (
        ("network", experiment.network, NETWORKS),
        ("estimator", experiment.estimator, ESTIMATORS),
        ("representation", experiment.representation, REPRESENTATIONS),
    ):
        if value and value not in valid_names and ":" not in value:
            error = _create_unknown_name_error(kind, value, valid_names)
            raise UserError(f"{error} Write your own as module:name.")
    datasets, names = _list_dataset_names(settings), experiment.dataset_names
    for dataset in names:
        if dataset not in datasets:
            raise _create_unknown_name_error("dataset", dataset, datasets)
    window = (
        experiment.window or REPRESENTATIONS.get(experiment.representation or "", (None, None))[1]
    )
    ratio_protocols = [name for name, splitter in SPLITTERS.items() if splitter.uses_ratio]
    pretrained = experiment.network in NETWORKS and NETWORKS[experiment.network].pretrained
    manifest_names = [name for name, item in settings.datasets.items() if item.manifest]
    is_cross_rig = SPLITTERS[experiment.protocol].holds_out_rigs
    for is_invalid, message in (
        (not (experiment.representation or experiment.external), "`representation` is missing."),
        (not window, "`window` is missing. Give the number of samples that the model sees."),
        (
            experiment.estimator == "orders" != experiment.representation,
            "set `representation: orders`.",
        ),
        (
            experiment.channels and not set(names) <= set(manifest_names),
            f"`channels` applies only to datasets with a `manifest`, here {manifest_names}. The "
            "others have one channel per bearing.",
        ),
        (
            len(experiment.channels) > 1 and experiment.estimator in _SINGLE_CHANNEL_ESTIMATORS,
            f"the estimator '{experiment.estimator}' takes one channel. Name one in `channels`, or "
            "use a network, `forest` or `svm` on its `representation`.",
        ),
        (
            experiment.weights and experiment.network in NETWORKS and not pretrained,
            "this network takes no `weights`.",
        ),
        (
            experiment.estimator and experiment.tune and not experiment.grid,
            "`tune` needs a `grid` of options to choose from.",
        ),
        (
            len(set(names)) < len(names),
            "`test_dataset` must differ from `dataset`, and neither may repeat a name.",
        ),
        (
            is_cross_rig and len(list_names(experiment.dataset)) < 2,
            "`protocol: cross-rig` needs two rigs or more, as in `dataset: [cwru, uored]`.",
        ),
        (
            len(names) > 1 and experiment.per_location,
            "`per_location` cannot be combined with `test_dataset` or several datasets.",
        ),
        (
            experiment.test_dataset and experiment.protocol != "bearing-wise" and not is_cross_rig,
            "`test_dataset` cannot be combined with a `protocol` other than cross-rig.",
        ),
        (
            experiment.ratio != "2:1"
            and (experiment.test_dataset or not SPLITTERS[experiment.protocol].uses_ratio),
            f"`ratio` applies only to the protocols {ratio_protocols}, without a `test_dataset`.",
        ),
    ):
        if is_invalid:
            raise UserError(message)
    return experiment.model_copy(update={"window": window})


def _create_unknown_name_error(kind: str, name: str, valid_names: Any) -> UserError:
    return UserError(f"There is no {kind} '{name}'. {suggest_name(name, valid_names)}")
