import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_inputs, random_model

import saddlewalk as sw
from saddlewalk.model import storage

FIXTURES = Path(__file__).parent / "formats"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-?.json")), ids=lambda path: path.name)
def test_every_released_format_still_loads(path):
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    model, u, y = sw.load(path), np.array(expected["u"]), np.array(expected["y"])
    np.testing.assert_allclose(model.simulate(u), expected["from_rest"], rtol=1e-9)
    np.testing.assert_allclose(model.simulate(u, y[:20]), expected["from_y_start"], rtol=1e-4)
    np.testing.assert_allclose(model.predict(u, y, 2), expected["two_ahead"], rtol=1e-7)
    np.testing.assert_allclose(model.linear.simulate(u), expected["linear"], rtol=1e-9)
    assert [[c.name, c.unit] for c in model.inputs + model.outputs] == expected["channels"]
    assert len(model.training.minima) == expected["minima"]


def test_the_current_format_has_a_fixture():
    assert (FIXTURES / f"format-{storage.FORMAT}.json").exists()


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
    node = content = json.loads(path.read_text())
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
