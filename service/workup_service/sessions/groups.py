"""Moved to `workup.messages`. This goes once its importers are repointed."""

from workup.messages import GroupStatus, Locator, OrderNumber, ResultGroup, overlap  # noqa: F401
