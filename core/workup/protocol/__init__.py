"""A protocol: a flowchart on the findings themselves, which a person can write, read and follow."""

from workup.protocol.checks import reachable
from workup.protocol.disagreement import probabilities_disagree, thresholds_forbid
from workup.protocol.files import load_protocol, protocol_yaml
from workup.protocol.routes import CompiledProtocol, Route
from workup.protocol.schema import (
    AnyClause,
    Branch,
    Clause,
    Origin,
    Outcome,
    Protocol,
    ScoreItem,
    Step,
)
