"""From the metadata of `bearing-datasets` to signals."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bearing_datasets.schema import at_fault

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.bearings.signals import Signal
from bearingbench.errors import UserError

_ORDERS = ["bpfi", "bpfo", "bsf", "ftf"]
_FAULTS = dict(zip(("inner", "outer", "rolling_element"), BEARING_FAULTS, strict=True))
_FAULTS |= {"cage": "cage"}
_UNLABELED = {"bearing", "other", "unknown"}
_logger = logging.getLogger(__name__)


def select_signals(
    metadata: pd.DataFrame, name: str, rpm: float | None, orders: Sequence[float] | None
) -> pd.DataFrame:
    """The labelled accelerometer signals, with `faults`, `bearing` and `condition` columns."""
    rows = metadata
    if "quantity" in rows:
        rows = rows[rows["quantity"] == "acceleration"]
    # `fault_type` describes the machine, so it applies only to the sensors at `fault_location`.
    is_located = rows["sensor_at_fault"].any()
    if is_located:
        rows = rows[rows["sensor_location"].isin(rows["sensor_location"][rows["sensor_at_fault"]])]
    fault_types = [_get_fault_types(row, is_located) for row in rows.itertuples()]
    rows = rows.assign(
        faults=[frozenset(map(_FAULTS.get, t & _FAULTS.keys())) for t in fault_types]
    )
    rows = rows[np.array([not types & _UNLABELED for types in fault_types], bool)]
    if rows.empty:
        raise UserError(
            f"The dataset '{name}' has no accelerometer signal with a known fault type."
        )

    defaults = {"speed_rpm": rpm, **dict(zip(_ORDERS, orders or [0.0] * 4, strict=True))}
    for column, default in defaults.items():
        values = pd.to_numeric(rows.reindex(columns=[column])[column], errors="coerce")
        rows[column] = values.where(values > 0, default or np.nan)
        if rows[column].isna().all():
            setting = "rpm: N" if column == "speed_rpm" else "orders: [BPFI, BPFO, BSF, FTF]"
            raise UserError(
                f"The dataset '{name}' does not state {column}. Add `{setting}` to datasets.{name}."
            )
    if (is_incomplete := rows[list(defaults)].isna().any(axis=1)).any():
        _logger.warning(
            "%s: skipping %d signals without speed or orders.", name, sum(is_incomplete)
        )
        rows = rows[~is_incomplete]

    # Without identities, all bearings with the same faults count as one.
    bearing = rows.get("bearing_id", rows["fault_type"]).astype(str)
    has_several_states = rows["fault_type"].groupby(bearing).transform("nunique") > 1
    condition = bearing.mask(has_several_states, bearing + " (" + rows["fault_type"] + ")")
    if is_located and rows["sensor_location"].nunique() > 1:
        # `bearing_id` names the tested bearing, and not the one at another sensor.
        is_tested = rows["sensor_at_fault"] | bearing.isin(bearing[rows["sensor_at_fault"]]) & (
            rows["fault_type"] == "normal"
        )
        bearing = bearing.where(is_tested, rows["channel"].astype(str) + "-healthy")
    return rows.assign(bearing=bearing, condition=condition)


def _get_fault_types(row: Any, is_located: bool) -> set[str]:
    """The package's fault types at this row's sensor."""
    types, locations = row.fault_type.split("+"), row.fault_location.split("+")
    if not is_located or "unknown" in (*types, *locations):
        return set(types)
    if len(set(locations)) == 1:
        return set(types) if row.sensor_at_fault else set()
    is_at_sensor = at_fault(pd.Series([row.sensor_location] * len(locations)), pd.Series(locations))
    return set(np.array(types)[is_at_sensor])


def iter_public_signals(source: Any, rows: pd.DataFrame) -> Iterator[Signal]:
    for row in rows.to_dict("records"):
        samples = source.signal(row["signal_id"])
        if not np.isfinite(samples).all():
            _logger.warning("Skipping %s, which contains NaN or infinity.", row["signal_id"])
            continue
        size = row.get("fault_size_mm", row.get("fault_severity_level", ""))
        yield Signal(
            recording=str(row["recording_id"]),
            location=str(row["channel"]),
            bearing=row["bearing"],
            condition=row["condition"],
            faults=row["faults"],
            machine=Machine(row["fs"], row["speed_rpm"], FaultOrders(*map(row.get, _ORDERS))),
            samples=samples,
            size=str(size or ""),
            load=str(row.get("operating_condition", row.get("load", row["speed_rpm"]))),
        )
