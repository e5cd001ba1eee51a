"""A patient's results over time, and the one rule for which of them the model reads."""

from workup.record.observation import Observation, Original, Source, Standing
from workup.record.row import Row, Unused, Window, ages_out_at, is_own, row_at
from workup.record.timeline import Timeline, fold, trimmed
