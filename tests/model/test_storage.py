import json
import re
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from heater import HEATER
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_inputs, random_model

import saddlewalk as sw
from saddlewalk.data.records import Channel
from saddlewalk.model import training
from saddlewalk.model.file import schema
from saddlewalk.model.member import Member, Noise
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.start import StatePrior

FIXTURES = Path(__file__).parent / "formats"


SAMPLES = sorted(path for path in FIXTURES.glob("format-*.json") if path.suffixes == [".json"])
RUNS = {
    "from_rest": (lambda model, u, y: model.simulate(u), 1e-9),
    "from_y_start": (lambda model, u, y: model.simulate(u, y[:20]), 1e-4),
    "two_ahead": (lambda model, u, y: model.predict(u, y, 2), 1e-7),
    "linear": (lambda model, u, y: model.linear.simulate(u), 1e-9),
    "best": (lambda model, u, y: model.best.simulate(u), 1e-9),
    "band": (lambda model, u, y: model.band(u), 1e-9),
    "minima": (lambda model, u, y: len(model.training.minima), 0),
}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_every_released_format_opens_whole_and_can_be_saved_again(path, tmp_path):
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    dynamics = HEATER if "own" in path.name else None
    sw.load(path, dynamics).save(tmp_path / "again.json")
    model, u, y = (
        sw.load(tmp_path / "again.json", dynamics),
        *map(np.array, (expected["u"], expected["y"])),
    )
    for name in RUNS.keys() & expected.keys():
        run, tolerance = RUNS[name]
        np.testing.assert_allclose(run(model, u, y), expected[name], rtol=tolerance, err_msg=name)
    assert [[c.name, c.unit] for c in model.inputs + model.outputs] == expected["channels"]
    numbers = re.compile(r"\d[\d.e-]*")
    assert not set(numbers.findall(" ".join(expected.get("summary", [])))) - set(
        numbers.findall(model.summary())
    )
    if dynamics:
        sw.report.write(sw.report.compare(model, u, y), tmp_path / "report.html")


def test_the_schema_has_every_field_of_the_classes():
    classes = [Channel, Scaling, StatePrior, Noise, Member, sw.Model, training.Training]
    classes += [
        training.HeldOut,
        training.Minimum,
        training.Saddle,
        training.Estimate,
        training.Rival,
    ]
    for kind in classes:
        assert getattr(schema, kind.__name__).__struct_fields__ == tuple(
            f.name for f in fields(kind)
        )


@given(states=st.integers(0, 3), hidden=st.integers(0, 3), name=st.text(min_size=1))
def test_a_saved_model_comes_back_whole(tmp_path_factory, states, hidden, name):
    first, second = (tmp_path_factory.mktemp("model") / "model.json" for _ in range(2))
    model = random_model(states, hidden, inputs=(name,), members=2, delays=(2,))
    model.save(first)
    sw.load(first).save(second)
    u = random_inputs(model, 30)
    np.testing.assert_array_equal(sw.load(second).simulate(u), model.simulate(u))
    assert sw.load(second).summary() == model.summary()
    assert first.read_bytes() == second.read_bytes()


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node[:2])
    for key, child in children:
        yield (*path, key)
        if isinstance(child, dict | list):
            yield from places(child, (*path, key))


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_file_is_refused_or_harmless(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    model = random_model(members=2, delays=(1,))
    model.save(path)
    source = data.draw(st.sampled_from([path, FIXTURES / "format-1-delays.json"]))
    node = content = json.loads(source.read_text())
    *parents, key = data.draw(st.sampled_from(list(places(content))))
    for parent in parents:
        node = node[parent]
    node[key] = data.draw(
        st.sampled_from([None, -1, 0, 7, 10**12, 0.5, "x", [], {}, [1.0], "drop"])
    )
    if node[key] == "drop":
        del node[key]
    path.write_text(json.dumps(content))
    try:
        loaded = sw.load(path)
    except sw.ModelFileError as error:
        assert "\n" not in str(error)
    else:
        with warnings.catch_warnings(action="ignore"):
            assert loaded.simulate(random_inputs(model, 10), np.zeros(3)).shape == (10, 1)
        assert loaded.summary()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged, or not a saddlewalk model"),
        (b"u,y\n1,2\n", "not a saddlewalk model"),
        (b"\x80\x04\x95pickle", "not a saddlewalk model"),
        (b'{"saddlewalk_format": 1, "kind": "network", "model": {"mem', "damaged"),
        (b'{"saddlewalk_format": 99}', "from a newer saddlewalk"),
        (b'{"saddlewalk_format": 1, "x": ' + b"[" * 200_000, "damaged"),
    ],
    ids=range(6),
)
def test_the_cause_is_named(tmp_path, content, cause):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(sw.ModelFileError, match=cause):
        sw.load(tmp_path / "model.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "model.json").open("wb") as file:
        file.truncate(2**36)
    with pytest.raises(sw.ModelFileError, match="the limit of a model file"):
        sw.load(tmp_path / "model.json")
