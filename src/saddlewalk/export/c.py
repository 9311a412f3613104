"""A model as C99: the numbers and the statements that fill the templates."""

from pathlib import Path
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.kalman import square_root
from saddlewalk.errors import SaddlewalkError
from saddlewalk.export.c_files import c_paths, write_set
from saddlewalk.export.c_syntax import Real, identifier, network_body, quoted
from saddlewalk.export.equations import require_model, state_count
from saddlewalk.files import FilePath
from saddlewalk.model.ensemble import typical_input
from saddlewalk.model.member import Member
from saddlewalk.model.model import Model

TEMPLATES = "header.h.jinja", "source.c.jinja", "example.c.jinja"
# How far the example's outputs may be from Python's, as a share of their spread.
TOLERANCE = {"double": 1e-9, "float": 1e-3}
EXAMPLE_SAMPLES = 24


def to_c(model: Model, path: FilePath, precision: str = "double") -> tuple[Path, Path, Path]:
    """Write the model as C99, and give the paths of the header, the source and an example `main`.

    The path `tank.c` or `tank.h` gives `tank.h`, `tank.c` and `tank_example.c`, with functions
    named `tank_step` and so on. Any other path is a folder for `model.h` and the rest.

    Args:
        precision: "double" or "float".
    """
    import jinja2

    require_model(model)
    if precision not in TOLERANCE:
        raise SaddlewalkError(f"precision must be 'double' or 'float', not {precision!r}")
    real, paths = Real(precision), c_paths(path)
    _require_resolution(model, real)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("saddlewalk.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c=real.initializer, quoted=quoted)
    name = identifier(paths[0].stem)
    context = {"name": name, "NAME": name.upper(), "header": paths[0].name, "real": real}
    context |= _model_context(model, real) | _example_context(model, real)
    texts = [environment.get_template(template).render(context) for template in TEMPLATES]
    write_set(dict(zip(paths, texts, strict=True)), named=Path(path))
    return paths


def _require_resolution(model: Model, real: Real) -> None:
    """Refuse a float that would round a channel's movements away."""
    limits = np.finfo(real.dtype)
    for channels, scaling in (model.inputs, model.u_scaling), (model.outputs, model.y_scaling):
        for channel, offset, scale in zip(channels, scaling.mean, scaling.spread, strict=True):
            spacing = max(float(limits.eps) * abs(offset), float(limits.tiny))
            if real.name == "float" and spacing > TOLERANCE["float"] * scale:
                raise SaddlewalkError(
                    f"float cannot resolve {channel.name!r}, which moves by {scale:.3g} about "
                    f"{offset:.6g}; export in double"
                )


def _model_context(model: Model, real: Real) -> dict[str, Any]:
    shapes = [member.network.shape for member in model.members]
    # One filter of fixed size serves all members, and C has no array of length zero.
    states, units = max(1, *(s.states for s in shapes)), max(1, *(s.hidden for s in shapes))
    firsts = np.cumsum([0, *(s.states for s in shapes)]).tolist()
    members = [
        {
            "first": first,
            "states": member.network.shape.states,
            "settling": member.settling,
            "weight": member.weight,
            "delays": member.delays,
            "mean": np.pad(member.prior.mean, (0, states - len(member.prior.mean))),
            "integrators": np.pad(member.network.integrators, (0, states - len(member.prior.mean))),
            "body": network_body(member.network, real),
            "tables": _filter_tables(member, typical_input(model), states, units),
        }
        for member, first in zip(model.members, firsts, strict=False)
    ]
    return {
        "model": model,
        "members": members,
        "states": firsts[-1],
        "state_count": state_count(model),
        "most_states": states,
        "most_units": units,
    }


def _filter_tables(member: Member, typical: Array, states: int, units: int) -> dict[str, Array]:
    """What the filter needs of a member, padded with states and units that stay at zero."""
    network, s = member.network, member.network.shape
    first, added, pole = np.stack([member.drift_model(at) for at in (None, typical)], axis=1)
    missing = (0, states - s.states)

    def padded(matrix: Array, columns: int) -> Array:
        """From the rows [x; y] to the rows [x; padding; y]."""
        matrix = np.insert(matrix, [s.states] * (states - s.states), 0.0, axis=0)
        return np.pad(matrix, ((0, 0), (0, columns - matrix.shape[1])))

    return {
        "by_state": padded(network.m2[:, s.x], states),
        "by_unit": padded(network.m2[:, s.h], units),
        "unit_by_state": np.pad(
            network.m1[:, s.x], ((0, units - s.hidden), (0, states - s.states))
        ),
        "prior": np.pad(square_root(member.prior.covariance), missing),
        "process": np.pad(square_root(member.noise.process), missing),
        "drift_prior": np.sqrt(first),
        "drift_process": np.sqrt(added),
        "pole": pole,
        "noise": member.noise.measurement,
    }


def _example_context(model: Model, real: Real) -> dict[str, Any]:
    """Test vectors from `Stepper`: a free run, and a filter that meets an offset on the outputs."""
    # Short enough to read, but long enough for an input to pass any ordinary delay.
    samples = EXAMPLE_SAMPLES + min(max(model.delays), 200)
    scaled = np.random.default_rng(0).uniform(-1, 1, (samples, len(model.inputs)))
    seen = model.u_scaling
    u = real.rounded(np.fmin(np.fmax(seen.mean + seen.spread * scaled, seen.low), seen.high))
    free, tracking = model.stepper(u[0]), model.stepper(u[0], bias=True)
    simulated = np.array([free.step(now) for now in u])
    measured = real.rounded(simulated + 0.1 * model.y_scaling.spread)
    filtered = np.empty_like(measured)
    for k, now in enumerate(u):
        tracking.update(measured[k], now)
        filtered[k] = tracking.step(now)
    vectors = {"simulated": simulated, "measured": measured, "filtered": filtered}
    # An unstable plant's outputs grow, and a large offset takes digits of its own.
    extent = np.maximum(
        np.abs(simulated - model.y_scaling.mean).max(axis=0), model.y_scaling.spread
    )
    allowed = TOLERANCE[real.name] * extent + 4 * np.finfo(real.dtype).eps * np.abs(measured[0])
    return {"inputs": u, "vectors": vectors, "allowed": allowed}
