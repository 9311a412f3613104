import io

import numpy as np
import pytest

import saddlewalk as sw
from saddlewalk.report.landscape import disconnectivity_graph, plot_disconnectivity, plot_map


def marked(figure, label):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    lines = [line for line in figure.axes[0].lines if line.get_label() == label]
    return lines[0].get_xydata() if lines else np.zeros((0, 2))


def test_branches_meet_at_the_lowest_saddles_only():
    saddles = [(9.0, (0, 1)), (3.0, (0, 2)), (5.0, (1, 2)), (4.0, (3, 3))]
    figure = disconnectivity_graph([0.0, 1.0, 2.0, 2.5], saddles)
    assert marked(figure, "minimum").tolist() == [[0, 0], [2, 1], [1, 2], [3, 2.5]]
    assert sorted(marked(figure, "saddle").tolist()) == [[0.5, 3], [1, 5]]
    assert sum(line.get_linestyle() == ":" for line in figure.axes[0].lines) == 2


@pytest.mark.parametrize("count", [0, 1, 1500])
def test_a_graph_of_any_size(count):
    chain = [(i + 2.0, (i, i + 1)) for i in range(count - 1)]
    assert len(marked(disconnectivity_graph(list(range(count)), chain), "saddle")) == len(chain)


def test_pictures_of_a_result():
    def fun(x):
        return -(x[0] ** 2) + 0.1 * x[0]

    bounds = [(-2, 2)] * 2
    constraints = [
        {"type": "eq", "fun": lambda x: x @ x - 1},
        {"type": "ineq", "fun": lambda x: x[1] + 0.5},
    ]
    result = sw.minimize(fun, bounds=bounds, constraints=constraints, options={"patience": 5})
    figure = plot_map(result, fun, bounds, constraints)
    np.testing.assert_allclose(marked(figure, "best"), [[-1, 0]], atol=1e-6)
    np.testing.assert_allclose(marked(figure, "saddle"), [[0.05, np.sqrt(1 - 0.05**2)]], atol=1e-6)
    assert {"infeasible", "equality"} < {text.get_text() for text in figure.legends[0].texts}
    heights = marked(plot_disconnectivity(result), "minimum")[:, 1]
    np.testing.assert_allclose(heights, [-1.1, -0.9])
    with pytest.raises(sw.SaddlewalkError, match="two variables"):
        plot_map(result, fun, None)
