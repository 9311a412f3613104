"""A model's summary as HTML, for notebooks."""

from html import escape
from typing import TYPE_CHECKING

from saddlewalk.model.summary import findings, size_in_words

if TYPE_CHECKING:
    from saddlewalk.model.model import Model

MOST_FINDINGS = 8


def as_html(model: "Model") -> str:
    parts = [f"<p><b>{escape(size_in_words(model))}</b></p>"]
    if held := model.training.held_out:
        run = f"runs of up to {held.horizon} steps" if held.horizon else "free run"
        rows = [_row("th", [f"Held-out RMSE, {run}", "model", "linear model", "mean"])]
        for channel, *errors in zip(model.outputs, held.model, held.linear, held.mean, strict=True):
            cells = [f"{e:.4g} {channel.unit}" if errors[-1] else "not measured" for e in errors]
            rows.append(_row("td", [channel.name, *cells]))
        parts.append(f"<table>{''.join(rows)}</table>")
    lines = findings(model)
    if more := lines[MOST_FINDINGS:]:
        lines[MOST_FINDINGS:] = [f"summary() has {len(more)} more."]
    parts.append(f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>")
    # These classes keep a notebook from typesetting a name between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
