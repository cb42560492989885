"""Bearing kinematics: the characteristic frequency of each fault."""

import math
from dataclasses import astuple, dataclass

from bearingbench.errors import UserError


@dataclass(frozen=True)
class FaultOrders:
    """Fault frequencies as multiples of shaft speed. `bsf` is the ball's spin, not twice it."""

    bpfi: float
    bpfo: float
    bsf: float
    ftf: float

    def __post_init__(self) -> None:
        if not all(math.isfinite(order) and order > 0 for order in astuple(self)):
            raise UserError(f"Fault orders must be positive numbers, not {astuple(self)}.")
        if self.ftf >= 1:
            raise UserError(
                f"An FTF of {self.ftf:g} is not a multiple of shaft speed, where it lies near 0.4. "
                "Give BPFI, BPFO, BSF and FTF in that order, each divided by the shaft's frequency."
            )
        if self.bpfi < self.bpfo:
            raise UserError(
                f"BPFI ({self.bpfi:g}) cannot be below BPFO ({self.bpfo:g}). "
                "Give BPFI, BPFO, BSF and FTF in that order."
            )

    def list_warnings(self) -> list[str]:
        """Warn if `bsf` is too high for the race orders, which fix the diameter ratio."""
        ratio = (self.bpfi - self.bpfo) / (self.bpfi + self.bpfo)
        max_bsf = (1 - ratio**2) / (2 * ratio) if ratio else math.inf
        # A contact angle scales the BSF by its cosine. 1.4 covers angles up to 45 degrees.
        if self.bsf <= 1.4 * max_bsf:
            return []
        return [
            f"BSF={self.bsf:g} looks like twice the ball spin frequency, as some tables list it: "
            f"BPFI and BPFO imply at most {max_bsf:.4g}. If so, use BSF={self.bsf / 2:.5g}."
        ]

    @classmethod
    def from_geometry(
        cls, balls: int, ball_diameter: float, pitch_diameter: float, contact_angle: float = 0.0
    ) -> "FaultOrders":
        """Assume a fixed outer race. Diameters share a unit; the angle is in degrees."""
        if not 0 < ball_diameter < pitch_diameter:
            raise UserError(
                f"The ball diameter ({ball_diameter:g}) must lie between 0 and the pitch "
                f"diameter ({pitch_diameter:g}), in the same unit."
            )
        ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
        return cls(
            bpfi=balls / 2 * (1 + ratio),
            bpfo=balls / 2 * (1 - ratio),
            bsf=pitch_diameter / (2 * ball_diameter) * (1 - ratio**2),
            ftf=(1 - ratio) / 2,
        )

    @classmethod
    def from_model(cls, model: str) -> "FaultOrders":
        """Return the orders of a bearing model that `BEARING_MODELS` lists."""
        if model not in BEARING_MODELS:
            raise UserError(
                f"The geometry of bearing '{model}' is not known. "
                f"Known models: {', '.join(BEARING_MODELS)}. "
                "For another, give its geometry or its fault orders."
            )
        return BEARING_MODELS[model]


# The sources are the public datasets' descriptions, as bearing-datasets 0.3.0 transcribes them.
BEARING_MODELS = {
    # CWRU Bearing Data Center, in inches.
    "6203": FaultOrders.from_geometry(8, 0.2656, 1.122),
    "6205": FaultOrders.from_geometry(9, 0.3126, 1.537),
    # Lee, Kim and Kim (2024), doi:10.1016/j.dib.2024.110940, Table 2.
    "6204": FaultOrders.from_geometry(8, 7.94, 34.57),
    "N204": FaultOrders.from_geometry(11, 7.5, 34),
    "NJ204": FaultOrders.from_geometry(11, 7.5, 34),
    "30204": FaultOrders.from_geometry(15, 6.2, 35.8, 12.6),
    # SKF's design, from the dataset haust_ldv.
    "6206": FaultOrders.from_geometry(9, 9.525, 46),
    # Thuan and Hong (2023), HUST. The pitch diameter is the mean of bore and outer diameter.
    "KG 6204": FaultOrders.from_geometry(8, 7.6, 33.5),
    "KG 6206": FaultOrders.from_geometry(9, 9, 46),
    "6207": FaultOrders.from_geometry(9, 11, 53.5),
    "6208": FaultOrders.from_geometry(9, 12, 60),
    # Paderborn's run-to-failure dataset, Table 1.
    "61806": FaultOrders.from_geometry(19, 3.18, 35.5),
    # Sehri et al. (2023), UORED, Table 2.
    "203KD": FaultOrders.from_geometry(8, 6.77, 28.5),
    # The PHM 2009 challenge; the manufacturer's multipliers in the dataset tecnalia_bearing.
    "ER-10K": FaultOrders.from_geometry(8, 0.3125, 1.319),
    "ER-12K": FaultOrders(4.95, 3.048, 1.992, 0.381),
    # Huang and Baddour (2018), doi:10.1016/j.dib.2018.11.019.
    "ER-16K": FaultOrders.from_geometry(9, 7.94, 38.52),
    # Wang et al. (2020), XJTU-SY.
    "UER204": FaultOrders.from_geometry(8, 7.92, 34.55),
    # Qiu et al. (2006), IMS, per row.
    "ZA-2115": FaultOrders.from_geometry(16, 0.331, 2.815, 15.17),
    # Rigs whose descriptions give the geometry but no designation.
    "MFPT": FaultOrders.from_geometry(8, 0.235, 1.245),
    "FEMTO": FaultOrders.from_geometry(13, 3.5, 25.6),
    "MAFAULDA": FaultOrders.from_geometry(8, 0.7145, 2.8519),
    "DIRG-B1": FaultOrders.from_geometry(10, 9, 40.5),
    "DIRG-B2": FaultOrders.from_geometry(16, 8, 54),
}


@dataclass(frozen=True)
class Machine:
    """A signal's sample rate, speed and fault orders. It never identifies the bearing."""

    rate: float
    rpm: float
    orders: FaultOrders
