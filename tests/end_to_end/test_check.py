"""tenon check, on what Tenon ships and on a plugin that has one fault at a time."""

import pytest


def having(report, status):
    return {(c["name"], c["check"]): c["detail"] for c in report["checks"] if c["status"] == status}


@pytest.fixture
def faulty(tenon):
    path = tenon.tree / "tests/conformance/libtenon_faulty.so"
    if not path.exists():
        pytest.skip("this tree has no tests: cmake --install build --component tests adds them")
    return path


@pytest.fixture
def check(tenon, faulty, device):
    def run(status=0, **env):
        return tenon("check", faulty, "--device", device, "--json", status=status, env=env).json

    return run


def test_what_tenon_ships_passes(tenon, device):
    # On a GPU it compiles thousands of kernels, which takes minutes on a few cores.
    report = tenon("check", "--device", device, "--json", timeout=1200).json
    passed = having(report, "passed")
    assert report["failed"] == 0 and report["passed"] == len(passed)
    for plugin in tenon("plugins", "--json").json["plugins"]:
        for kind in ("layers", "losses", "optimizers", "schedules"):
            left = {one["name"] for one in plugin[kind] if (one["name"], "values") not in passed}
            # It shares an earlier layer's weights, so it needs a whole model.
            assert left <= {"tied_head"}, plugin["name"]
        assert all((one["name"], "groups") in passed for one in plugin["clusterers"])
    assert {("conv2d", "norms"), ("lstm", "gradients"), ("tenon.matmul", "guards")} <= set(passed)
    private = {name for name, check in passed if check == "norms"}
    assert {name for name, check in passed if check == "slots"} == private
    assert (("dense", "replay") in passed) == (device == "cuda")
    assert "privately" in having(report, "unchecked")["batch_norm", "norms"]
    assert report["large_cases_left_out"] > 0
    (found,) = report["devices"]
    assert found["missing_ops"] == []
    assert "tenon.relu" in found["decomposed_ops"] and "tenon.conv2d" not in found["decomposed_ops"]


def test_a_sound_plugin_passes_and_what_was_not_checked_is_listed(check, device):
    report = check()
    passed, unchecked = having(report, "passed"), having(report, "unchecked")
    for name in ("test.copy", "test.centre", "test_gain", "test_square"):
        for one in ("values", "gradients", "norms", "slots", "guards"):
            assert (name, one) in passed
    assert ("test.opaque_copy", "gradients") in passed
    assert "no decomposition" in unchecked["test.opaque_copy", "values"]
    other = "cpu" if device == "cuda" else "cuda"
    assert set(unchecked) == {
        ("test.opaque_copy", "values"),
        (f"test.copy on {other}", "runs"),
        (f"test.opaque_copy on {other}", "runs"),
        ("test_nothing", "runs"),
    }
    assert not set(passed) & set(unchecked)
    assert all(name.startswith("test") for name, _ in passed)


USERS = ("test.copy", "test_gain", "test_square")
COPIES = (*USERS, "test.opaque_copy")
FAULTS = [
    ("value", "values", USERS, "are wrong"),
    ("unwritten", "values", USERS, "is nan"),
    ("gradient", "gradients", COPIES, "finite differences"),
    ("norm", "norms", ["test.centre"], "norms against one sample at a time"),
    ("tail", "slots", COPIES, "changes its bits in slot"),
    ("density", "slots", COPIES, "changes its bits beside zeros"),
    ("overrun", "guards", COPIES, "4 bytes past the end of output 0 of test."),
    ("underrun", "guards", COPIES, "4 bytes before the start of output 0"),
    ("rounded_up", "guards", ["test.copy", "test.opaque_copy"], "past the end of output 0"),
    ("input", "guards", ["test.copy", "test.opaque_copy", "test_square"], "wrote to an input"),
    ("workspace", "guards", COPIES, "past the end of the workspace"),
    ("repeat", "repeat", COPIES, "between two runs"),
    ("descent", "descent", ["test_descent"], "quadratic"),
    ("range", "range", ["test_decay"], "step 0"),
    ("groups", "groups", ["test_signs"], "wrong one"),
    ("sampling", "bound", ["test_zcdp"], "sample rate of 0.1"),
    ("bound", "bound", ["test_zcdp"], "below the exact"),
]
ON_A_GPU_TOO = ("value", "gradient", "norm", "overrun")


@pytest.mark.parametrize(
    ("device", "fault", "which", "names", "words"),
    [("cpu", *one) for one in FAULTS]
    + [("cuda", *one) for one in FAULTS if one[0] in ON_A_GPU_TOO],
    indirect=["device"],
)
def test_a_fault_is_caught(check, fault, which, names, words):
    failed = having(check(status=1, FAULT=fault), "failed")
    assert {name for name, one in failed if one == which} == set(names)
    assert all(words in failed[name, which].replace("-nan", "nan") for name in names), failed
    if fault not in ("value", "unwritten", "repeat", "input"):
        assert {one for _, one in failed} == ({which, "slots"} if fault == "norm" else {which})


def assert_only_replay_fails(report):
    assert set(having(report, "failed")) == {(name, "replay") for name in COPIES}


def test_a_kernel_that_escapes_the_recording_is_caught(tenon, faulty, gpu):
    words = ("check", faulty, "--device", "cuda", "--json")
    assert_only_replay_fails(tenon(*words, status=1, env={"FAULT": "replay"}).json)


def test_replay_is_checked_on_a_mock_that_records(tenon, faulty):
    mock = tenon.tree / "tests/ranks/libtenon_mock_gpu.so"
    if not mock.exists():
        pytest.skip("the mock GPU was not built; it needs the headers of CUDA and NCCL")
    words = ("check", faulty, "--plugin", mock, "--device", "cuda", "--json")

    # The mock rounds the first element of some results differently, so "slots" rightly fails.
    def without_slots(**env):
        report = tenon(*words, status=1, env={"MOCK_GPUS": 1, **env}).json
        return {"checks": [one for one in report["checks"] if one["check"] != "slots"]}

    sound = without_slots()
    assert ("test.copy", "replay") in having(sound, "passed") and not having(sound, "failed")
    assert_only_replay_fails(without_slots(FAULT="replay"))


def test_people_see_each_failure_and_the_totals(tenon, faulty):
    outcome = tenon("check", faulty, "--device", "cpu", status=1, env={"FAULT": "norm"})
    assert "FAILED    op test.centre" in outcome.out and "norms FAILED" in outcome.out
    assert "values not checked: test.opaque_copy has no decomposition" in outcome.out
    assert "2 failed, 4 could not be made" in outcome.out
    outcome.says("2 checks failed")


def test_a_plugin_of_which_nothing_can_be_checked_does_not_pass(tenon, faulty):
    tenon("check", faulty, status=1, env={"FAULT": "empty"}).says("nothing could be checked")


@pytest.mark.parametrize(
    ("examples", "words"),
    [
        ("inputs = [[6, 5]", "line 1 of its examples: not valid TOML"),
        ("\ninput = [[6, 5]]", "line 2 of its examples: 'input' is none of"),
        ("inputs = [[0]]", "must have from 1 to"),
        ("inputs = [[100000, 100000]]", "must have from 1 to"),
        ("inputs = ['x']", "'shape' has a value of the wrong kind"),
        ("inputs = [{ shape = [2], dtype = 'f64' }]", "'dtype' must be"),
        ("inputs = [{ shape = [2], low = nan }]", "'low' and 'high'"),
        ("inputs = [[6, 5]]", "'share' is missing"),
        ("inputs = [[6, 5]], options = { share = {} }", "wrong kind"),
    ],
)
def test_a_bad_example_fails_with_its_cause(tenon, faulty, examples, words):
    outcome = tenon("check", faulty, "--device=cpu", "--json", status=1, env={"EXAMPLES": examples})
    ((name, _), detail), *others = having(outcome.json, "failed").items()
    assert name == "test.centre" and words in detail and not others


def test_an_op_that_takes_no_usual_input_is_not_checked(tenon, faulty):
    report = tenon("check", faulty, "--device=cpu", "--json", env={"EXAMPLES": " "}).json
    assert "'share' is missing" in having(report, "unchecked")["test.centre", "runs"]
    assert all(name != "test.centre" for name, _ in having(report, "passed"))


def test_bad_usage(tenon, tmp_path):
    (tmp_path / "text.so").write_text("no library")
    tenon("check", "absent.so", status=2).says("absent.so")
    tenon("check", "text.so", status=2).says("text.so")
    tenon("check", "a.so", "b.so", status=2).says("unexpected argument 'b.so'")
    tenon("check", "--device", "abacus", status=2).says("unknown device")
