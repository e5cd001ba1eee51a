"""Drafts a catalogue from a table and a price list."""

from workup_training.draft.catalogue import draft_catalogue, draft_for
