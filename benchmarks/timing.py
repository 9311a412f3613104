"""Timing a call, and printing results as a Markdown table."""

import time


def best_time(call, least=3, seconds=0.5):
    """The shortest of several calls after an untimed one: on a noisy machine, the steadiest."""
    call()
    times = []
    while len(times) < least or sum(times) < seconds:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def print_table(rows):
    """Rows are dicts with the same keys. Floats get three significant digits."""

    def cell(value):
        return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)
