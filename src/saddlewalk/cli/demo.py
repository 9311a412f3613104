"""`saddlewalk demo`: a whole identification, on a simulated machine."""

from typing import Annotated

import typer

from saddlewalk.cli import common


def demo(
    samples: Annotated[int, typer.Option(min=256, help="The length of the logs.")] = 4096,
) -> None:
    """Simulate the Bouc-Wen oscillator, fit it, and score the model on a fresh signal."""
    import numpy as np
    import pandas as pd

    import saddlewalk as sw
    from saddlewalk.cli.score import score_table

    def log(seed: int, noise: float) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        force, position = sw.systems.bouc_wen(samples, seed=seed)
        position = 1e6 * position + noise * np.random.default_rng(seed).normal(size=samples)
        table = pd.DataFrame({"force": force, "position": position})
        table.attrs = {"units": {"force": "N", "position": "um"}, "dt": sw.systems.BOUC_WEN_DT}
        return table[["force"]], table[["position"]]

    common.say(
        f"Logging {samples:,} samples of a hysteretic oscillator, with 8 um of sensor noise."
    )
    with common.progress_bar() as progress:
        model = sw.fit(*log(seed=1, noise=8.0), states=3, hidden=12, progress=progress)
    test = model.dataset(*log(seed=2, noise=0.0))
    common.say(
        f"{model.summary()}\n\nOn a fresh signal, without noise:\n{score_table(model, test)}"
    )
