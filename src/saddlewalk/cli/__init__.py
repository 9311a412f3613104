"""The command line: parse, call the public API, print."""

from saddlewalk.cli.app import main

__all__ = ["main"]
