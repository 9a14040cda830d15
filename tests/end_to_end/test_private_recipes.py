"""The shipped private recipes on their real data."""

import pytest
from harness import REAL_DATA


def needs(name):
    missing = not REAL_DATA or not (REAL_DATA / name).exists()
    return pytest.mark.skipif(missing, reason=f"needs {name} under TENON_DATA")


# The epsilons are those of Opacus's PRV accountant at eps_error 0.001.
@pytest.mark.parametrize(
    ("name", "steps", "epsilon", "least", "most"),
    [
        pytest.param("dp-mnist", 938, 0.6399, 0.78, 0.95, marks=needs("mnist")),
        pytest.param("dp-cifar10", 250, 2.0592, 0.40, 0.49, marks=needs("cifar-10-batches-bin")),
        pytest.param("dp-imdb", 782, 0.3741, 0.60, 0.72, marks=needs("imdb")),
        pytest.param("dp-names", 800, 3.8365, 0.70, 0.80, marks=needs("names")),
    ],
)
def test_a_recipe_on_the_real_data(tenon, device, name, steps, epsilon, least, most):
    if (name, device) == ("dp-cifar10", "cpu"):
        pytest.skip("it takes minutes on a CPU")
    env = {"TENON_DATA": REAL_DATA}
    outcome = tenon.train(name, "--out", "run", device=device, env=env)
    report = outcome.json
    assert report["privacy"]["private"] and report["total_steps"] == steps
    assert report["epsilon"] == pytest.approx(epsilon, abs=0.003)
    assert least <= report["test_accuracy"] <= most
    assert ("is above 1/N" in outcome.err) == (name == "dp-names")  # 8e-5, for 20,074 rows
    assert report["privacy"]["rows_from"] == "published"
    assert report["privacy"]["held_out"] == (name == "dp-names")
    if name == "dp-names":
        # The hash holds out about a fifth. The run's score has noise, and eval's has none.
        exact = tenon("eval", "run", "--device", device, "--json", env=env).json
        assert report["test_samples"] is None
        assert exact["test_samples"] == pytest.approx(20_074 / 5, rel=0.05)
        assert least <= exact["test_accuracy"] <= most
        error = abs(report["test_accuracy"] - exact["test_accuracy"])
        assert 0 < error < 5 * report["test_accuracy_deviation"] < 0.015
