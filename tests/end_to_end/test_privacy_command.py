"""Planning a budget with `tenon privacy`. tests/privacy checks the accountants' numbers widely."""

import re
import resource

import pytest
from harness import without_sanitizers

PLAN = {"--sample-rate": 0.01, "--steps": 5000, "--delta": 1e-5, "--noise-multiplier": 1.1}


def plan(tenon, *words, status=0, **changes):
    flags = PLAN | {"--" + name.replace("_", "-"): value for name, value in changes.items()}
    given = [word for pair in flags.items() if pair[1] is not None for word in pair]
    return tenon("privacy", *given, *words, status=status)


def test_the_epsilon_of_a_noise_multiplier(tenon):
    answer = plan(tenon, "--json").json
    # Opacus 1.6 gives these, with PRV at eps_error 0.001.
    assert plan(tenon, "--json", accountant="rdp").json["epsilon"] == pytest.approx(3.847059, 1e-5)
    assert answer == {
        "epsilon": pytest.approx(3.5284, abs=0.003),
        "noise_multiplier": 1.1,
        "delta": 1e-5,
        "sample_rate": 0.01,
        "steps": 5000,
        "accountant": "prv",
    }
    assert plan(tenon, "--json", delta=None).json == answer


@pytest.mark.parametrize("noise", [0.3, 0.77, 1.1, 9, 400])
def test_the_printed_epsilon_is_rounded_up(tenon, noise):
    exact = plan(tenon, "--json", noise_multiplier=noise).json["epsilon"]
    printed = re.match(r"epsilon ([\d.]+) at delta 1e-05", plan(tenon, noise_multiplier=noise).out)
    assert exact <= float(printed[1]) <= exact * 1.001


@pytest.mark.parametrize("accountant", ["prv", "rdp"])
def test_a_target_gives_the_least_noise_that_meets_it(tenon, accountant):
    def ask(**changes):
        return plan(tenon, "--json", accountant=accountant, **changes).json

    answer = ask(noise_multiplier=None, target_epsilon=3)
    noise = answer["noise_multiplier"]
    assert answer["target_epsilon"] == 3
    assert ask(noise_multiplier=noise)["epsilon"] == answer["epsilon"] <= 3
    assert ask(noise_multiplier=noise * 0.999)["epsilon"] > 3


@without_sanitizers("the time limit is for an optimised build")
@pytest.mark.parametrize(
    ("rate", "steps", "target"), [(0.01, 5000, 3), (1e-4, 10**6, 0.1), (1e-5, 10**6, 8), (1, 1, 50)]
)
def test_it_answers_within_a_second(tenon, rate, steps, target):
    # Processor time, which other jobs on the machine do not lengthen.
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    plan(tenon, sample_rate=rate, steps=steps, noise_multiplier=None, target_epsilon=target)
    assert spent() - before < 1


def test_no_steps_spend_nothing_and_no_noise_has_no_bound(tenon):
    assert plan(tenon, "--json", steps=0).json["epsilon"] == 0
    unbounded = plan(tenon, "--json", noise_multiplier=0)
    assert unbounded.json["epsilon"] is None and "NOT PRIVATE" in unbounded.err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise_multiplier": -1}, "noise multiplier must be finite and at least 0, not -1"),
        ({"noise_multiplier": "nan"}, "--noise-multiplier takes a number"),
        ({"delta": 0}, "delta must be above 0 and below 1, not 0"),
        ({"delta": 1}, "delta must be above 0 and below 1, not 1"),
        ({"sample_rate": 1.5}, "sample rate must be above 0 and at most 1, not 1.5"),
        ({"sample_rate": 0}, "sample rate must be above 0"),
        ({"sample_rate": "64/60000"}, "--sample-rate takes a number"),
        ({"sample_rate": None}, "--sample-rate is missing"),
        ({"steps": -5}, "--steps takes a whole number"),
        ({"steps": None}, "--steps is missing"),
        ({"target_epsilon": 3}, "exactly one of"),
        ({"noise_multiplier": None}, "exactly one of"),
        ({"noise_multiplier": None, "target_epsilon": 0}, "target epsilon must be"),
        ({"noise_multiplier": None, "target_epsilon": 0.01, "accountant": "rdp"}, "out of reach"),
        ({"accountant": "gdp"}, "rdp"),
    ],
)
def test_a_senseless_setting_is_refused_with_its_cause(tenon, changes, message):
    outcome = plan(tenon, "--json", status=2, **changes)
    outcome.says(message)
    assert outcome.out == ""
