"""Moved to `workup.messages`. This goes once its importers are repointed."""

from workup.messages import Identifier, Patient, any_of, identifier_type, ref_key  # noqa: F401
