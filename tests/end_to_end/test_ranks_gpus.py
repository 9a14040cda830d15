"""Ranks on GPUs, alone and beside CPUs. Tests run on real GPUs and on tests/ranks' mock."""

from dataclasses import replace

import pytest
from ranks import (
    CONVOLUTION,
    DROPOUT,
    FLATTEN,
    SYNC_NORM,
    Baseline,
    check_clustering,
    dense,
    private,
    write_recipe,
)

pytestmark = pytest.mark.usefixtures("digits")

NCCL = {"TENON_COLLECTIVES": "nccl"}


@pytest.fixture(params=["mock", "cuda"])
def on_gpus(request, ranks, inventory):
    def having(count):
        if request.param == "mock":
            return ranks.with_mock_gpus(count)
        request.getfixturevalue("gpu")
        found = sum(device["backend"] == "cuda" for device in inventory["devices"])
        if found < count:
            pytest.skip(f"needs {count} GPUs, and there is {found}")
        # The baseline is the CPU's, whose products and functions round differently.
        return replace(ranks, tolerance=1e-4)

    return having


@pytest.fixture(params=["plain", "private"])
def job(request, tmp_path):
    """The gradients fill two buckets. The seed fixes a private job's noise."""
    wide = (dense(1100, "tanh"), dense(1000, "tanh"), dense(10))
    if request.param == "private":
        recipe = write_recipe(tmp_path, CONVOLUTION, FLATTEN, *wide)
        return recipe, *private(noise=0.5), "--set=privacy.rows=300", "--set=privacy.micro_batch=48"
    recipe = write_recipe(tmp_path, CONVOLUTION, SYNC_NORM, FLATTEN, DROPOUT, *wide)
    return recipe, "--batch-size", 147, "--set=optimizer.lr=0.1"


def test_a_gpu_beside_cpus_gives_one_ranks_update(on_gpus, job):
    ranks = on_gpus(1)
    one = Baseline(ranks, *job)
    report = one.check(ranks, ["cpu", "cuda", "cpu"], shares="1,6,3")
    assert [rank["backend"] for rank in report["ranks"]] == ["cpu", "cuda", "cpu"]
    assert report["collectives"] == "mpi"
    # Now the shares are measured, and the GPU's rounding is the one that counts.
    shares = [rank["share"] for rank in one.check(ranks, ["cuda", "cpu", "cpu"])["ranks"]]
    assert shares[0] != shares[1] == shares[2]


def test_replicas_on_unlike_devices_stay_identical(on_gpus, tmp_path):
    layers = (CONVOLUTION, '{ type = "batch_norm" }', FLATTEN, dense(10))
    recipe = write_recipe(tmp_path, *layers, rest="[average]\ndecay = 0.9")
    recipe.write_text(recipe.read_text().replace('"sgd"', '"adam"').replace("momentum = 0.5", ""))
    flags = ("--batch-size", 32, "--epochs", 10, "--lr", 0.02)
    report, _ = on_gpus(1).train(["cuda", "cpu"], recipe, *flags, shares="1,1")
    assert report["ranks"][0]["model_hash"] == report["ranks"][1]["model_hash"]
    assert report["test_accuracy"] > 0.9


def test_ranks_that_share_a_gpu_go_through_the_host(on_gpus, job):
    ranks = on_gpus(1)
    report = Baseline(ranks, *job).check(ranks, ["cuda:0", "cuda:0"], shares="5,2")
    assert report["collectives"] == "mpi"
    assert report["ranks"][0]["uuid"] == report["ranks"][1]["uuid"]


def test_nccl_runs_with_one_rank(on_gpus, job):
    ranks = on_gpus(1)
    one = Baseline(ranks, *job)
    for flags in [(), ("--no-replay",)]:
        assert one.check(ranks, ["cuda"], *flags, env=NCCL)["collectives"] == "nccl"


def test_two_gpus_over_nccl_give_one_ranks_update(on_gpus, job):
    ranks = on_gpus(2)
    report = Baseline(ranks, *job).check(ranks, ["cuda", "cuda"], shares="5,2")
    assert report["collectives"] == "nccl"
    assert [rank["device"] for rank in report["ranks"]] == ["cuda:0", "cuda:1"]


@pytest.mark.parametrize(
    ("gpus", "devices", "env"),
    [(1, ["cuda", "cpu", "cpu"], {}), (1, ["cuda"], NCCL), (2, ["cuda", "cuda"], NCCL)],
    ids=["mixed", "one", "two"],
)
def test_k_means(on_gpus, gpus, devices, env):
    check_clustering(on_gpus(gpus), devices, env=env)


def test_a_bucket_leaves_before_the_backward_pass_ends(on_gpus, tmp_path):
    layers = (FLATTEN, dense(900, "tanh"), dense(1100, "tanh"), dense(1000, "tanh"), dense(10))
    words = ("train", write_recipe(tmp_path, *layers), "--batch-size", 150, "--dry-run")
    log = on_gpus(1)(["cuda"], *words, env=NCCL | {"TENON_LIST_PROGRAMS": 1}).err
    step = next(program for program in log.split("program of") if program.count("all_sum") == 2)
    _, between, after = step.split("all_sum")
    assert between.count("tenon.matmul") >= 3 and "tenon.matmul" not in after
    assert not any("variable/" in line.partition("->")[2] for line in between.splitlines())


def test_local_rank_3_takes_the_one_gpu_that_it_sees(on_gpus, recipe):
    env = {"CUDA_VISIBLE_DEVICES": 0}
    report = on_gpus(1)(["auto"] * 4, "train", recipe, "--dry-run", "--json", env=env).json
    assert [rank["device"] for rank in report["ranks"]] == ["cuda"] * 4


def test_a_gpu_may_be_made_visible_by_its_uuid(tenon, recipe, gpu):
    env = {"CUDA_VISIBLE_DEVICES": f"GPU-{gpu['uuid'][:8]}"}
    assert tenon.train(recipe, "--epochs", 1, device="auto", env=env).json["device"] == "cuda"


def test_nccl_refuses_a_shared_gpu(on_gpus, recipe):
    outcome = on_gpus(1)(["cuda:0"] * 2, "train", recipe, env=NCCL, status=3)
    outcome.says("nccl is unavailable: ranks 0 and 1 share a device")


def test_without_nccl_the_host_carries_the_gradients(ranks, recipe):
    report, _ = ranks.with_mock_gpus(2).train(["cuda"] * 2, recipe, env={"MOCK_BROKEN_DRIVER": 1})
    assert report["collectives"] == "mpi"
    assert "warning: tensors go through the host, since nccl is unavailable" in report["log"]


def test_slices_of_one_card_go_through_the_host(ranks, recipe):
    ranks, slices = ranks.with_mock_gpus(2), {"MOCK_SLICES": 1}
    report, _ = ranks.train(["cuda"] * 2, recipe, env=slices)
    assert [rank["device"] for rank in report["ranks"]] == ["cuda:0", "cuda:1"]
    assert report["collectives"] == "mpi"
    ranks(["cuda"] * 2, "train", recipe, env=NCCL | slices, status=3).says("slices of one card")


def test_a_network_fault_ends_the_job_and_it_resumes(ranks, recipe):
    ranks = ranks.with_mock_gpus(2)
    words = ("train", recipe, "--out", "run", "--resume", "--checkpoint-every", 1e-9, "--json")
    log = ranks(["cuda"] * 2, *words, env={"MOCK_NETWORK_FAULT": 50}, status=1).err
    assert "NCCL lost an exchange: a network error" in log and "--resume" in log
    report = ranks(["cuda"] * 2, *words).json
    assert report["resumed_from_step"] > 0 and report["status"] == "finished"
