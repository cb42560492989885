"""Which CWRU recording is which. Credit: Case Western Reserve University Bearing Data Center."""

from collections.abc import Iterable

RPM_AT_LOAD = {0: 1797.0, 1: 1772.0, 2: 1750.0, 3: 1730.0}
BEARING_AT = {"DE": "6205", "FE": "6203"}

HEALTHY_LOADS = {97: 0, 98: 1, 99: 2, 100: 3}
PAPER_HEALTHY = (98, 99, 100)

# (end, fault type, size in mils): the files at 1, 2 and 3 hp.
FAULTY = {
    ("DE", "inner", 7): (106, 107, 108),
    ("DE", "inner", 14): (170, 171, 172),
    ("DE", "inner", 21): (210, 211, 212),
    ("DE", "outer", 7): (131, 132, 133),
    ("DE", "outer", 14): (198, 199, 200),
    ("DE", "outer", 21): (235, 236, 237),
    ("DE", "ball", 7): (119, 120, 121),
    ("DE", "ball", 14): (186, 187, 188),
    ("DE", "ball", 21): (223, 224, 225),
    ("FE", "inner", 7): (279, 280, 281),
    ("FE", "inner", 14): (275, 276, 277),
    ("FE", "inner", 21): (271, 272, 273),
    ("FE", "outer", 7): (295, 296, 297),
    ("FE", "outer", 14): (309, 311, 312),
    ("FE", "outer", 21): (316, 317, 318),
    ("FE", "ball", 7): (283, 284, 285),
    ("FE", "ball", 14): (287, 288, 289),
    ("FE", "ball", 21): (291, 292, 293),
}


def list_file_numbers(healthy: Iterable[int]) -> list[int]:
    return sorted([*healthy, *(number for files in FAULTY.values() for number in files)])
