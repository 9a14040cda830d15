"""What `tenon check` finds out about lengths, columns, shared weights, metrics and attributes."""

import json
import subprocess

import pytest
from workshop import TREE


def check(*words, status):
    command = [TREE / "bin/tenon", "check", *words, "--device", "cpu", "--json"]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert outcome.returncode == status, outcome.stdout + outcome.stderr
    found = {}
    for one in json.loads(outcome.stdout)["checks"]:
        found.setdefault(one["name"], {})[one["check"], one["status"]] = one["detail"]
    return found


def passed(*checks):
    return {(name, "passed") for name in checks}


@pytest.fixture(scope="module")
def found():
    return check(TREE / "tests/plugins/libtenon_test_checked.so", status=1)


def test_a_layer_that_needs_lengths_gets_them_in_every_check(found):
    everything = passed("values", "gradients", "norms", "slots", "padding", "guards", "repeat")
    assert set(found["test.centred"]) == everything


@pytest.mark.parametrize("name", ["test.overreaching", "test.careless_sum"])
def test_padding_that_reaches_a_real_result_is_caught(found, name):
    assert [check for check, status in found[name] if status == "failed"] == ["padding"]
    assert "[6, 5, 12], lengths" in found[name]["padding", "failed"]


@pytest.mark.parametrize(
    ("name", "asked"), [("test.weighted", "weights"), ("test.tied", "0.weight")]
)
def test_a_layer_that_needs_the_rest_of_a_job_is_not_checked(found, name, asked):
    assert list(found[name]) == [("runs", "unchecked")]
    assert asked in found[name]["runs", "unchecked"]


def test_a_metric_is_checked_without_gradients(found):
    assert set(found["test.hits"]) == passed("values", "guards", "repeat")


def test_an_op_that_declares_its_attributes_refuses_others(found):
    refusal = found["test.declared"]["runs", "failed"]
    assert "test.declared: unknown attribute 'ofset'; it takes factor" in refusal
    assert {status for _, status in found["test.undeclared"]} == {"passed"}


def test_attention_passes():
    found = check(TREE / "tests/plugins/libtenon_test_sequence_layers.so", status=0)
    assert set(found["test.attention"]) >= passed("gradients", "norms", "slots", "padding")


def test_the_shipped_layers_that_read_lengths_ignore_their_padding():
    found = check(TREE / "lib/tenon/plugins/libtenon_layers.so", status=0)
    masking = {"flatten", "mean_tokens", "lstm", "gru", "rnn", "group_norm", "instance_norm"}
    masking |= {"attention", "feed_forward", "first_token", "last_token", "max_tokens"}
    masking |= {"conv1d", "conv_transpose1d", "max_pool", "avg_pool"}
    assert {name for name in found if ("padding", "passed") in found[name]} == masking
