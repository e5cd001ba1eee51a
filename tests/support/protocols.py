"""A protocol for the clinic, and models that follow one."""

import tempfile
from dataclasses import replace
from pathlib import Path

from tests.support.cohorts import CLINIC, clinic_model
from workup.catalogue import parse_catalogue
from workup.model import OperatingPoint
from workup.predictors import ProtocolPolicy
from workup.protocol import load_protocol

PROTOCOL = """\
scores:
  risk:
    - {when: [{finding: pain, op: "==", value: sharp}], points: 1}
    - {when: [{finding: enzyme, op: ">", value: 100}], points: 2}
    - {when: [{finding: age, op: ">=", value: 60}], points: 1}
steps:
  bloods:
    order: [pain, enzyme]
    then:
      - {when: [{score: risk, op: "<=", value: 0}], answer: well}
      - {when: [{score: risk, op: ">=", value: 4}], answer: ill}
      - {go: imaging}
  imaging:
    order: [scan]
    then:
      - {when: [{finding: size, op: ">=", value: 25}], answer: ill}
      - {when: [{finding: size, op: "<", value: 22}], answer: well}
      - {refer: true}
"""


def read(text, catalogue=None, warn=None):
    catalogue = catalogue or parse_catalogue(CLINIC)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "protocol.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_protocol(path, catalogue, **({"warn": warn} if warn else {}))


def following(text=PROTOCOL, rules=None, **fields):
    """The clinic model's classifier beside this protocol, under these rules of the catalogue."""
    model, catalogue = clinic_model(), parse_catalogue(CLINIC | {"referrals": True} | (rules or {}))
    point = OperatingPoint(300.0, model.points[0].losses, ProtocolPolicy.of(read(text, catalogue)))
    return replace(model, catalogue=catalogue, points=(point,), **fields)
