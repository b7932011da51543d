"""The command ``skshill``."""

from skshill.cli._commands import main

__all__ = ["main"]
