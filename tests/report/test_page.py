import base64
import io
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from models import random_model

import saddlewalk as sw
from saddlewalk.model.training import Training

NAMES = ("<script>", "=cmd()", "a*/b", r"$\theta$", "温度", "$\\bad{$ \x1b[2J")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.size, self.tags, self.links, self.text = len(html), set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def plot_texts(self):
        plots = [ElementTree.fromstring(base64.b64decode(a.split(",")[1])) for a in self.links]
        return [" ".join(plot.itertext()) for plot in plots]


@pytest.fixture
def page(tmp_path):
    def make(model, u, y, title=""):
        sw.report.write(sw.report.compare(model, u, y), tmp_path / "page.html", title)
        return Page((tmp_path / "page.html").read_text("utf-8"))

    return make


def test_names_stay_text_and_nothing_is_fetched_or_changed(page, log):
    model = random_model(inputs=NAMES[:1], outputs=NAMES[1:], members=2)
    settings, had_pyplot = repr(matplotlib.rcParams.copy()), "matplotlib.pyplot" in sys.modules
    found = page(model, *log(model), title="<iframe>")
    assert not found.tags & {"script", "iframe", "link"} and "<iframe>" in found.text
    assert all(link.startswith("data:image/svg+xml") for link in found.links)
    assert all(name in found.text for name in NAMES)
    assert all(name in " ".join(found.plot_texts) for name in NAMES[:-1])
    assert settings == repr(matplotlib.rcParams.copy())
    assert had_pyplot == ("matplotlib.pyplot" in sys.modules)
    sw.report.plot_steps(model, outputs=NAMES[3:]).savefig(io.BytesIO(), format="png")


def test_a_notebook_shows_names_as_text():
    found = Page(random_model(outputs=NAMES)._repr_html_())
    assert "script" not in found.tags and all(name in found.text for name in NAMES)
    assert "2 states and 3 hidden units" in found.text and "0.01 mm" in found.text


def test_a_million_samples_make_a_small_page_that_keeps_a_lone_spike(page, log):
    model = random_model()
    u, y = log(model, 1_000_000)
    y[654_321] = 500
    assert page(model, u, y).size < 600_000
    for axes in sw.report.plot_simulation(sw.report.compare(model, u, y)).axes:
        assert np.nanmax(axes.lines[0].get_ydata()) == 500


def test_many_records_and_channels(page, log):
    names = [[f"{letter}{i}" for i in range(12)] for letter in "uy"]
    model = random_model(inputs=names[0], outputs=names[1])
    u, y = log(model, 50 * 20)
    y[:, 3] = np.nan
    found = page(model, np.split(u, 50), np.split(y, 50))
    text = " ".join(found.text.split())
    assert "60 largest errors of 550" in text and "10 outputs that are followed worst" in text
    assert found.size < 4_000_000


@pytest.mark.parametrize(
    ("shape", "samples", "every"),
    [
        ({"states": 0, "members": 2}, 300, 1),
        ({"hidden": 0, "dt": None}, 2, 1),
        ({"delays": [400], "inputs": ("u",)}, 3000, 10),
    ],
)
def test_unusual_models_and_logs(page, log, shape, samples, every):
    model = replace(random_model(**shape), training=Training(1000, 1, 0))
    u, y = log(model, samples)
    y[np.arange(samples) % every > 0] = np.nan
    found = page(model, u, y)
    assert ("no poles" in found.text) == (shape.get("states") == 0)
    assert not re.search(r"\b(nan|inf|None)\b", found.text + " ".join(found.plot_texts))


def curve(axes, label):
    return next(line.get_xydata().T for line in axes.lines if line.get_label() == label)


def test_the_bode_plot_is_the_transform_of_the_simulated_impulse_response():
    model = random_model(delays=[3])
    u = np.tile(model.u_scaling.offset, (300, 1))
    still = model.simulate(u)
    u[1] += 1e-6
    impulse = (model.simulate(u) - still)[1:, 0] / 1e-6
    (hertz, gain), (_, phase) = (
        curve(axes, "model, linearised") for axes in sw.report.plot_bode(model).axes
    )
    wanted = np.exp(-2j * np.pi * np.outer(hertz, model.dt * np.arange(299))) @ impulse
    np.testing.assert_allclose(10 ** (gain / 20) * np.exp(1j * np.radians(phase)), wanted, 1e-3)


def test_steps_of_a_linear_model_coincide_and_end_at_its_gain():
    model = random_model()
    model = replace(model, training=replace(model.training, memory=40))
    linear, own = (
        np.array([line.get_ydata() for line in sw.report.plot_steps(m).axes[0].lines[:6]])
        for m in (model.linear, model)
    )
    assert linear[:, -1] == pytest.approx(model.linear.linearize().gain[0, 0])
    assert np.ptp(linear, axis=0).max() < 1e-9 < 1e-3 < np.ptp(own[:, -1])


def test_channels_are_picked_by_name(log):
    model = random_model(inputs=("a", "b"), outputs=("c", "d"))
    titles = [axes.get_title() for axes in sw.report.plot_steps(model, "b", ["d", "c"]).axes]
    assert titles == ["b [V] → d [mm]", "b [V] → c [mm]"]
    with pytest.raises(sw.SaddlewalkError, match="choose from 'c', 'd'"):
        sw.report.plot_errors(sw.report.compare(model, *log(model)), "e")
