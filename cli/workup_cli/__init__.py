"""The `workup` command."""

from workup_cli.app import main

__all__ = ["main"]
