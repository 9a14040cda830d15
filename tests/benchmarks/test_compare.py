"""The comparison's arithmetic, order and failures, on programs that only print times."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from comparison.page import BEGIN, END, PUBLISHED
from comparison.workloads import WORKLOADS

HERE = Path(__file__).parent
TENON = """#!/bin/sh
case $1 in
  devices) echo '{"devices": [{"backend": "cpu", "name": "Chip", "threads": 2},
                              {"backend": "cuda", "name": "Card <1>"}]}' ;;
  *) if [ $1 = train ] && mkdir "$XDG_CACHE_HOME/kernels"; then sleep 0.7; fi
     cat "$0.json" ;;
esac
"""
SCRIPT = """import json, os, sys, time
if isinstance(result := {peers}[sys.argv[sys.argv.index('--peer') + 1]], str):
    exec(result)
print("chatter")
print(json.dumps(result | dict(process=os.getpid())))
"""
OURS = {"step_ms": 2, "time_ratio": 1.6, "memory_ratio": 1.1}
PEERS = {
    "torch-plain": {"step_ms": 1},
    "opacus-hooks": {"step_ms": 19},
    "opacus-ghost": {"unsupported": "no ghost norms"},
    "vmap": {"step_ms": 12},
}


class Comparison:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "results.jsonl"
        self.copy = folder / "tests/benchmarks"
        shutil.copytree(HERE / "comparison", self.copy / "comparison")
        shutil.copy(HERE / "compare.py", self.copy)
        (self.copy / "peers").mkdir()
        (self.copy / "results.jsonl").touch()
        (folder / "build/bin").mkdir(parents=True)

    def __call__(self, *words, status=0):
        command = [sys.executable, "-B", self.copy / "compare.py", *words]
        env = {name: value for name, value in os.environ.items() if name != "TENON_DATA"}
        done = subprocess.run(command, env=env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def time(self, ours, peers, words="dp-imdb", device="cuda", status=0):
        """A peer that `peers` lacks crashes, and so does Tenon if `ours` is None."""
        tenon, answer = self.folder / "build/bin/tenon", self.folder / "build/bin/tenon.json"
        tenon.write_text(TENON)
        tenon.chmod(0o755)
        answer.write_text(json.dumps(ours)) if ours else answer.unlink(missing_ok=True)
        for script in ("private.py", "mlp.py", "cluster.py", "simclr.py", "points.py"):
            (self.copy / "peers" / script).write_text(SCRIPT.format(peers=peers))
        flags = ("--device", device, "--tenon", tenon, "--workload", *words.split())
        return self(self.file, *flags, status=status)

    @property
    def results(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]


@pytest.fixture
def compare(tmp_path):
    return Comparison(tmp_path)


def test_the_fastest_private_peer_counts(compare):
    done = compare.time(OURS, PEERS, "dp-imdb --peer " + " ".join(PEERS))
    assert (
        "| `dp-imdb` step | 2.00 ms | `vmap` 12.0 ms | 6.00x | "
        "Opacus hooks 19.0 ms; Opacus ghost unsupported; PyTorch without privacy 1.00 ms |"
    ) in done.stdout
    assert "| `dp-imdb` | 1.60 / 1.10 |" in done.stdout
    assert "dp-names" not in done.stdout
    assert "dp-imdb by opacus-ghost: unsupported: no ghost norms" in done.stderr


@pytest.mark.parametrize(
    ("peer", "time", "shown"),
    [
        ("torch-compile", 3.2, "1.60x"),
        ("torch-compile", 1.9, "**0.95x**"),
        ("torch", 9, "4.50x ‡ | `torch.compile` not timed (quoted: 11.2 ms on an H200)"),
    ],
)
def test_a_faster_peer_and_an_absent_leader_are_marked(compare, peer, time, shown):
    done = compare.time(OURS, {peer: {"step_ms": time}}, f"simclr --peer {peer}")
    assert f"| {shown} |" in done.stdout


def test_a_call_is_timed_by_the_script_on_the_commands_build(compare):
    ours = "result = dict(steady_s=1, **{k: os.environ[k] for k in ('TENON_ROOT', 'PYTHONPATH')})"
    times = {"torch": 4, "flashlib-f32": 3, "flashlib-bf16": 0.5}
    peers = {name: {"steady_s": time} for name, time in times.items()} | {"tenon": ours}
    done = compare.time(None, peers, "knn")
    assert "| FlashLib 3.00 s | 3.00x | PyTorch 4.00 s; FlashLib in bf16 500 ms |" in done.stdout
    assert compare.results[0]["TENON_ROOT"] == str(compare.folder / "build")
    assert compare.results[0]["PYTHONPATH"].startswith(str(compare.folder / "apps/python"))


def test_a_quoted_figure_gives_no_ratio(compare):
    done = compare.time({"steady_s": 1.4}, {}, "cifar10-fast --data .")
    assert "| 1.40 s |  |  | airbench not timed (quoted: " in done.stdout


def test_a_peer_at_a_lower_precision_is_only_shown(compare):
    times = {"torch": 4, "flash-kmeans-f32": 1.5, "flash-kmeans-f16": 1.1}
    peers = {name: {"steady_s": time} for name, time in times.items()}
    done = compare.time({"steady_s": 1}, peers, "kmeans-wide --peer " + " ".join(peers))
    assert "| flash-kmeans 1.50 s | 1.50x |" in done.stdout
    assert "flash-kmeans in fp16 1.10 s" in done.stdout


@pytest.mark.parametrize(("device", "ratio"), [("cuda", "6.00x"), ("cpu", "2.00x")])
def test_points_start_where_the_peers_do(compare, device, ratio):
    ours, peers = {"steady_s": 3, "run_s": 1}, {"torch": {"steady_s": 6}}
    assert f"| {ratio} |" in compare.time(ours, peers, "kmeans-epoch --peer torch", device).stdout


def test_leading_peers_come_first_and_only_jax_has_its_own_process(compare):
    peers = PEERS | {name: {"steady_s": 3} for name in ("jax", "torch", "torch-graph")}
    compare.time(OURS | {"steady_s": 1}, peers, "mnist dp-imdb --data .")
    order = "tenon jax tenon vmap torch-graph torch opacus-hooks opacus-ghost"
    assert [result["peer"] for result in compare.results] == order.split()
    jax, *others = [result["process"] for result in compare.results if "process" in result]
    assert len(set(others)) == 1 and jax not in others


@pytest.mark.parametrize(
    ("fault", "status", "shown"),
    [
        ("1 / 0", 1, "failed"),
        ("import absent_package", 0, "not installed"),
        ("time.sleep(60)", 0, "stopped after 2 s"),
    ],
)
def test_the_others_go_on_after_a_peer_fails(compare, fault, status, shown):
    done = compare.time(OURS, PEERS | {"vmap": fault}, "dp-imdb --timeout 2", status=status)
    assert f"| Opacus hooks 19.0 ms | 9.50x ‡ | `vmap` {shown};" in done.stdout


def test_a_peers_error_is_shown_whole(compare):
    slow = 'raise type("Slow", (Exception,), {"__str__": lambda _: time.sleep(0.3) or "why"})'
    done = compare.time(OURS, PEERS | {"vmap": slow}, "dp-imdb", status=1)
    assert "Slow: why" in done.stderr


def test_a_spent_budget_keeps_what_was_timed(compare):
    done = compare.time(OURS, PEERS | {"opacus-hooks": "time.sleep(60)"}, "dp-imdb --budget 2")
    assert [result["peer"] for result in compare.results] == ["tenon", "vmap"]
    assert "Not timed: dp-imdb by opacus-hooks, dp-imdb by opacus-ghost" in done.stderr
    assert "| 6.00x |" in done.stdout


def test_the_latest_run_counts_and_machines_stay_apart(compare):
    compare.time(OURS, PEERS)
    done = compare.time(OURS | {"step_ms": 3}, {}, "dp-imdb --peer vmap", status=1)
    assert "| 3.00 ms | `vmap` 12.0 ms | 4.00x † |" in done.stdout
    assert (
        "| `dp-imdb` step | failed | `vmap` 12.0 ms |  |"
        in compare.time(None, PEERS, status=1).stdout
    )
    card, chip = compare.time(OURS, {}, "dp-imdb --peer", "cpu").stdout.split("### Chip, 2 threads")
    assert "12.0 ms" in card and "| `dp-imdb` step | 2.00 ms |  |  |" in chip


def test_only_the_first_start_has_an_empty_cache(compare):
    report = {"seconds": {}, "peak_host_bytes": 5e6}
    done = compare.time(report, {}, "mnist-start --data . --repeats 1")
    assert "5 MB |  |  |  |" in done.stdout
    [result] = compare.results
    assert result["warm"]["wall"] < 0.7 < result["cold"]["wall"]


def test_the_starts_that_finished_in_time_count(compare):
    report = {"seconds": {}, "peak_host_bytes": 5e6}
    done = compare.time(report, {}, "mnist-start --data . --repeats 50 --timeout 3")
    [result] = compare.results
    assert 1 <= result["repeats"] <= 4 and result["cold"]["wall"] > 0.7
    assert f"Medians of {result['repeats']}." in done.stdout


def test_files_are_merged_into_the_page_without_timing(compare):
    compare.time(OURS, PEERS)
    first = compare.file.rename(compare.folder / "first.jsonl")
    compare.time(OURS | {"step_ms": 4}, PEERS, device="cpu")
    (compare.folder / "build/bin/tenon").unlink()
    page = compare.folder / "page.md"
    page.write_text(f"Before\n{BEGIN}\nStale\n{END}\nAfter\n")
    for _ in range(2):
        tables = compare(first, compare.file, "--page", page).stdout
        before, chart, after = page.read_text().partition("(page.svg)\n\n")
        assert chart and before.startswith("Before\n") and after == f"{tables}\n{END}\nAfter\n"
    labels = set(ElementTree.parse(page.with_suffix(".svg")).getroot().itertext())
    assert {"Card <1>", "Chip, 2 threads", "dp-imdb", "6.00x", "3.00x"} <= labels


def test_a_redrawn_page_keeps_its_other_rows(compare):
    page = compare.folder / "page.md"
    page.write_text(f"{BEGIN}{END}")
    for name, time in (("dp-imdb", 2), ("dp-names", 3), ("dp-imdb", 4)):
        compare.time(OURS | {"step_ms": time}, PEERS, f"{name} --peer vmap --page page.md")
        compare.file.unlink()
    assert "| `dp-imdb` step | 4.00 ms |" in page.read_text()
    assert "| `dp-names` step | 3.00 ms |" in page.read_text()
    assert len((compare.copy / "results.jsonl").read_text().splitlines()) == 4


def test_the_docs_show_the_published_results(compare):
    docs = HERE.parents[1] / "docs"
    shutil.copy(PUBLISHED, compare.copy)
    compare("--page", shutil.copy(docs / "benchmarks.md", compare.folder))
    for name in ("benchmarks.md", "benchmarks.svg"):
        assert (compare.folder / name).read_text() == (docs / name).read_text()


def test_every_row_has_its_files():
    for workload in WORKLOADS.values():
        assert not workload.recipe or workload.recipe.is_file()
        assert not workload.script or workload.script.is_file()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mnist", "give --data"),
        ("points", "not timed on cpu"),
        ("simclr", "not timed on cpu"),
        ("knn --page build/bin/tenon", "needs the line"),
    ],
)
def test_a_mistake_is_found_before_any_timing(compare, words, cause):
    done = compare.time(OURS, PEERS, words, "cpu", status=2)
    assert cause in done.stderr and " by tenon" not in done.stderr


@pytest.mark.parametrize("line", ['{"version": 1, "wor', '{"version": 2}', '{"version": 1}'])
def test_a_bad_result_is_named(compare, line):
    compare.file.write_text(f"\n{line}\n")
    assert "results.jsonl:2: " in compare(compare.file, status=2).stderr
