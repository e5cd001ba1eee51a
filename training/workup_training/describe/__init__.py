"""What a model records about its training patients and its own steps, for people to read."""

from workup_training.describe.description import describe, episodes_asked
from workup_training.describe.reference import reference_of
