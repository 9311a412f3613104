"""From each older format to the next, on plain JSON values. A damaged file may raise anything."""

from collections.abc import Callable
from typing import Any

import numpy as np

from saddlewalk.model.file.schema import LONGEST_WAIT
from saddlewalk.words import counted

Json = dict[str, Any]


def _from_format_1(file: Json) -> Json:
    """It had two kinds of model, and no drift. A user's own had no filter and no training range."""
    model = {"network": _network_1, "dynamics": _dynamics_1}[file["kind"]](file["model"])
    for channel in model["inputs"] + model["outputs"]:
        channel["labels"] = []
    none = np.zeros(len(model["outputs"]))
    for members in (model["members"], model["baseline"]):
        for member in members:
            member |= {"weight": none + 1 / len(members), "delays": model["delays"]}
            member["noise"] |= {"drift": none, "pole": none}
    return {"model": model}


def _network_1(model: Json) -> Json:
    model["baseline"] = [model["baseline"]]
    for member in model["members"] + model["baseline"]:
        network = member.pop("network")
        limit = network["limit"] and network["limit"]["values"]
        member["system"] = network | {"kind": "network", "limit": limit}
    for scaling in (model["u_scaling"], model["y_scaling"]):
        scaling |= {"mean": scaling["offset"], "spread": scaling["scale"], "standardise": True}
    model["training"] |= {
        "outcome": "",
        "rmse": [],
        "estimates": [],
        "inseparable": [],
        "rivals": [],
    }
    return model


def _dynamics_1(old: Json) -> Json:
    scale, error = _array(old["state_scale"]), _array(old["rmse"]) ** 2
    prior = {name: _array(value) * scale for name, value in old["prior"].items()}
    prior["covariance"] *= scale[:, None]
    # The saved run is all that is known of the signals.
    u, y = _array(old["probe"]["u"]), _array(old["probe"]["y"])
    member = {
        "system": old | {"kind": "dynamics"},
        "prior": prior,
        "noise": {"error": error, "measurement": error, "process": 1e-6 * prior["covariance"]},
        "settling": min(old["samples"], LONGEST_WAIT),
    }
    outcome = f"{counted(old['minima'], 'minimum', 'minima')}; {old['ending']}"
    training = {"outcome": outcome, "rmse": old["rmse"]["values"], "seed": 0, "plant": "stable"}
    training |= {"memory": 0, "held_out": None, "idle_inputs": [], "minima": [], "saddles": []}
    return old | {
        "members": [member],
        "delays": [0] * len(old["inputs"]),
        "u_scaling": _unknown_range(u),
        "y_scaling": _unknown_range(y),
        "band_floor": error,
        "baseline": [],
        "training": old | training,
    }


def _unknown_range(signal: np.ndarray) -> Json:
    mean, size = signal.mean(axis=0), np.abs(signal).max(axis=0)
    spread, unknown = np.where(size > 0, size / 10, 1.0), np.full(len(mean), np.nan)
    return {"mean": mean, "spread": spread, "low": unknown, "high": unknown, "standardise": False}


def _array(value: Json) -> np.ndarray:
    return np.array(value["values"], dtype=float).reshape(value["shape"])


MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _from_format_1}
