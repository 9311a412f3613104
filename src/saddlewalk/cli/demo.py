"""`saddlewalk demo`: a whole identification, on a simulated machine."""

from pathlib import Path
from typing import Annotated

import typer

from saddlewalk.cli import common
from saddlewalk.cli.report import spare_page, write_page
from saddlewalk.files import require_writable


def demo(
    samples: Annotated[int, typer.Option(min=256, help="The length of the logs.")] = 4096,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="The report. Default: saddlewalk-demo.html.")
    ] = None,
) -> None:
    """Simulate the Bouc-Wen oscillator, fit it, and report on the model with a fresh signal."""
    import numpy as np
    import pandas as pd

    import saddlewalk as sw
    from saddlewalk.cli.score import score_table

    def log(seed: int, noise: float) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        force, position = sw.systems.bouc_wen(samples, seed=seed)
        position = 1e6 * position + noise * np.random.default_rng(seed).normal(size=samples)
        time = pd.Index(sw.systems.BOUC_WEN_DT * np.arange(samples), name="time")
        table = pd.DataFrame({"force": force, "position": position}, time)
        table.attrs = {"units": {"force": "N", "position": "um"}, "dt": sw.systems.BOUC_WEN_DT}
        return table[["force"]], table[["position"]]

    out = out or spare_page("saddlewalk-demo")
    require_writable(out)
    common.say(
        f"Logging {samples:,} samples of a hysteretic oscillator, with 8 um of sensor noise."
    )
    with common.progress_bar() as progress:
        model = sw.fit(*log(seed=1, noise=8.0), states=3, hidden=12, progress=progress)
    test = model.dataset(*log(seed=2, noise=0.0))
    common.say(
        f"{model.summary()}\n\nOn a fresh signal, without noise:\n{score_table(model, test)}\n"
    )
    write_page(model, test, out, "Bouc-Wen oscillator, fresh signal without noise", training=False)
