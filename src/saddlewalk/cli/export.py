"""`saddlewalk export`: a model as C or as a CasADi function."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from saddlewalk.cli import common
from saddlewalk.cli.reading import plain
from saddlewalk.errors import SaddlewalkError


class Format(StrEnum):
    C = "c"
    CASADI = "casadi"


def export(
    model_file: common.ModelFile,
    to: Annotated[Format, typer.Option("--to", case_sensitive=False, help="The format.")],
    out: Annotated[
        Path,
        typer.Option(
            "-o",
            "--out",
            help="For C, NAME.c (with NAME.h and NAME_example.c beside it) or a folder. "
            "For CasADi, the file.",
        ),
    ],
    single: common.Single = False,
    as_float: Annotated[bool, typer.Option("--float", help="C in float, not double.")] = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Write the model as C99 with its Kalman filter, or as a CasADi function."""
    from saddlewalk.export import to_c, to_casadi

    if as_float and to is not Format.C:
        raise SaddlewalkError("--float goes with --to c; CasADi computes in double")
    common.keep_apart(out, [model_file])
    if to is Format.CASADI and not overwrite and out.suffix != ".casadi":
        common.keep_foreign(out, "a CasADi function", bytes.isalpha)  # It writes only letters.
    model = common.load_model(model_file, single)
    if to is Format.C:
        written = list(to_c(model, out, "float" if as_float else "double"))
    else:
        to_casadi(model, out)
        written = [out]
    for path in written:
        typer.echo(f"wrote {plain(path)}")
