"""Numbers in the sentences that users read."""

from typing import SupportsIndex


def counted(number: SupportsIndex, noun: str, plural: str = "") -> str:
    """'1 gap', '2 gaps'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
