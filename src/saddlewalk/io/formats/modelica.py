"""The results of Dymola and OpenModelica: MATLAB 4 files of matrices with a list of names."""

import re
from pathlib import Path

import numpy as np

from saddlewalk.errors import DataError
from saddlewalk.io.limits import check_bytes, check_values
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.words import counted


def read_modelica(path: Path) -> RawTable:
    import scipy.io

    check_bytes(path.stat().st_size, "recording")
    matrices = scipy.io.loadmat(path, chars_as_strings=False)
    kind = _lines(matrices["Aclass"])
    if kind[0] != "Atrajectory":
        raise DataError(f"it is a Modelica file of the kind {kind[0]!r}, which holds no signals")
    if "binTrans" in kind:
        matrices = {name: np.transpose(matrix) for name, matrix in matrices.items()}
    if "dataInfo" not in matrices:  # version 1.0: one matrix, with a column for each name
        names, data = _lines(matrices["names"]), matrices["data"]
        descriptions, places = [""] * len(names), [(2, i + 1) for i in range(len(names))]
    else:
        names, descriptions = _lines(matrices["name"]), _lines(matrices["description"])
        data, places = matrices["data_2"], matrices["dataInfo"][:, :2].astype(int).tolist()
    # Each name has a matrix (1 for constants) and a column from 1, negative for a negated alias.
    check_values(len(data) * sum(matrix != 1 for matrix, _ in places))
    columns = [
        Column(name, np.sign(place) * data[:, abs(place) - 1].astype(float), _unit(description))
        for name, description, (matrix, place) in zip(names, descriptions, places, strict=True)
        if matrix != 1
    ]
    columns[0].is_clock, columns[0].unit = True, columns[0].unit or "s"
    constants = len(names) - len(columns)
    notes = [f"{counted(constants, 'parameter or constant', 'parameters and constants')}: not read"]
    return RawTable(columns, notes=notes if constants else [])


def _lines(characters: np.ndarray) -> list[str]:
    """The rows of a matrix of bytes, which SciPy reads as Latin-1."""
    rows = ("".join(row).encode("latin-1", "replace") for row in characters)
    return [row.decode(errors="replace").rstrip(" \0") for row in rows]


def _unit(description: str) -> str:
    """'Angle [rad|deg]' is stored in rad; 'On [:#(type=Boolean)]' has no unit."""
    match = re.search(r"\[([^\[\]|:]*)(?:[|:][^\[\]]*)?\]$", description)
    return match[1] if match and match[1] != "1" else ""
