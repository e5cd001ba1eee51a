"""What a model records about its training patients and its own steps, for people to read."""

from workup_training.describe.counts import rules_fired, waiting
from workup_training.describe.description import describe
from workup_training.describe.nodes import node_visits
from workup_training.describe.reference import binned, reference_of
