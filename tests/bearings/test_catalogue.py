"""Bearing designations, and the plausibility of fault orders."""

from dataclasses import astuple, replace

import pytest

from bearingbench.bearings.geometry import BEARING_MODELS, FaultOrders
from bearingbench.bearings.quantities import parse_bearing_model, parse_orders
from bearingbench.errors import UserError


@pytest.mark.parametrize(
    ("designation", "model"),
    [
        *((model, model) for model in BEARING_MODELS),
        ("SKF 6205-2RS JEM", "6205"),
        ("62052RS", "6205"),
        ("nsk6205 DDU", "6205"),
        ("6205C3", "6205"),
        ("6205-2Z/C3", "6205"),
        ("6205 EE", "6205"),
        ("KG 6205", "6205"),
        ("MB ER16K", "ER-16K"),
        ("Rexnord ZA 2115", "ZA-2115"),
        ("LDK UER204", "UER204"),
    ],
)
def test_designations(designation, model):
    assert parse_bearing_model(designation) is BEARING_MODELS[model]


@pytest.mark.parametrize(
    "designation", ["6205E", "6205 ETN9", "SKF 6203-E-2RS", "6205-C-2HRS", "6205A", "6205-2Z ETN9"]
)
def test_changed_internal_design_is_rejected(designation):
    with pytest.raises(UserError, match=r"changed internal design.*geometry"):
        parse_bearing_model(designation)


@pytest.mark.parametrize("designation", ["62052", "16205", "E2.6205", "NU204", "6309"])
def test_unknown_designation(designation):
    with pytest.raises(UserError, match="not known"):
        parse_bearing_model(designation)


@pytest.mark.parametrize(
    ("model", "published_orders"),
    [
        ("6205", (5.4152, 3.5848, 4.7135 / 2, 0.39828)),
        ("6203", (4.9469, 3.0530, 3.9874 / 2, 0.3817)),
        ("MFPT", (4.755, 3.245, 2.555, 0.406)),
        ("MAFAULDA", (5.002, 2.998, 1.871, 0.375)),
        ("ZA-2115", (8.908, 7.092, 4.198, 0.443)),
    ],
)
def test_geometry_gives_the_published_orders(model, published_orders):
    assert astuple(BEARING_MODELS[model]) == pytest.approx(published_orders, abs=2e-3)


def test_twice_the_bsf_is_a_warning():
    assert "BSF=2.3567" in parse_orders("5.4152,3.5848,4.7135,0.39828").list_warnings()[0]
    for orders in [*BEARING_MODELS.values(), FaultOrders.from_geometry(12, 11, 46, 40)]:
        assert not orders.list_warnings()
        assert replace(orders, bsf=2 * orders.bsf).list_warnings()
