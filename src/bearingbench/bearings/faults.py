"""The fault types that every part of the package knows."""

BEARING_FAULTS = ("inner", "outer", "ball")
INNER, OUTER, BALL = BEARING_FAULTS
