"""The command on a folder that tenon.convert wrote."""

import copy
import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from ranks import Baseline
from safetensors.torch import load_file
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[2] / "apps/python"))

from tenon import InputError, convert

RECIPE = """
data = { source = "rows.npz", extra_columns = ["age"], standardize = false }
model = { graph = "net" }
optimizer = { type = "sgd", lr = 0.1 }
train = { epochs = 2, batch_size = 8 }
"""
GRAPH = "net/tenon-graph.json"


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 4, 3), nn.GroupNorm(2, 4), nn.Hardswish(), nn.Flatten(), nn.Dropout(0.1))
        )
        self.head = nn.Linear(4 * 3 * 4, 3)

    def forward(self, images, age):
        return self.head(self.features(images) * (age[:, None] + torch.linspace(0, 1, 48)))


def focal(output, target):
    entropy = nn.functional.cross_entropy(output, target, reduction="none")
    return ((1 - (-entropy).exp()) * entropy).mean()


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    torch.manual_seed(0)
    module, rows = Net(), (torch.randn(40, 3, 5, 6), torch.randn(40))
    convert(module, rows, folder / "net", loss=focal, target=torch.arange(40))
    np.savez(folder / "rows.npz", x=rows[0], age=rows[1], y=np.arange(40) % 3)
    (folder / "job.toml").write_text(RECIPE)
    return folder, module, rows


@pytest.fixture
def net(prepared, tmp_path):
    shutil.copytree(prepared[0], tmp_path, dirs_exist_ok=True)
    return copy.deepcopy(prepared[1]).eval(), prepared[2]


def test_a_run_is_used_and_resumed_without_the_converted_folder(tenon, net, tmp_path, device):
    module, rows = net
    train = ("train", "--device", device, "--precision", "fp32")
    tenon(*train, "job.toml", "--out", "whole", "--epochs", 3)
    tenon(*train, "job.toml", "--out", "first")
    shutil.rmtree(tmp_path / "net")
    (tmp_path / "first").rename(tmp_path / "run")
    tenon(*train, "run/recipe.toml", "--out", "run", "--epochs", 3, "--resume")
    weights, whole = (load_file(tmp_path / run / "model.safetensors") for run in ("run", "whole"))
    assert all(weights[name].equal(whole[name]) for name in whole)
    assert not module.head.weight.equal(weights["head.weight"])
    assert module.load_state_dict(weights, strict=False) == ([], ["tenon_table_0"])

    with torch.no_grad():
        features, outputs = module.features(rows[0]), module(*rows)
    tenon("predict", "run", "rows.npz", "--logits", "--out", "scores.csv")
    scores = np.loadtxt(tmp_path / "scores.csv", delimiter=",", skiprows=1)[:, -3:]
    assert np.allclose(scores, outputs, atol=1e-4)
    tenon("embed", "run", "rows.npz", "--layer", "features", "--out", "features.npy")
    assert np.allclose(np.load(tmp_path / "features.npy"), features, atol=1e-4)
    tenon("export", "run")
    session = onnxruntime.InferenceSession(tmp_path / "run/model.onnx")
    feeds = {one.name: rows[len(one.shape) == 1].numpy() for one in session.get_inputs()}
    assert np.allclose(session.run(None, feeds)[0], outputs, atol=1e-4)


def test_ranks_make_what_one_process_does(ranks, net):
    Baseline(ranks, "job.toml").check(ranks, 2)


def test_a_plan_names_the_modules(tenon, net):
    plan = tenon(
        "train", "job.toml", "--dry-run", "--json", "--set", "model.frozen='features'"
    ).json
    layers = {layer["name"]: layer for layer in plan["layers"]}
    assert layers["features.0"]["type"] == "Conv2d" and layers["head"]["parameters"] == 147
    assert plan["trained_parameters"] == 147


def test_another_graph_cannot_resume_or_stand_in(tenon, net, tmp_path):
    tenon("train", "job.toml", "--out", "run")
    with pytest.raises(InputError, match="exists already"):
        convert(*net, tmp_path / "net")
    net[0].features[2] = nn.ReLU()
    convert(*net, tmp_path / "net", overwrite=True)
    assert "graph_hash" in tenon("train", "job.toml", "--out", "run", "--resume", status=2).err
    shutil.copy(tmp_path / GRAPH, tmp_path / "run")
    assert "has changed" in tenon("eval", "run", status=2).err


def first_node(graph, op):
    return next(node for node in graph["train"]["nodes"] if node["op"] == op)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda graph: graph.update(version=2), "has version 2, and this Tenon reads 1"),
        (lambda graph: graph.update(padding="x" * 2**25), "larger than 32 MiB"),
        (lambda graph: graph.pop("modules"), "'modules' not found"),
        (lambda graph: first_node(graph, "add").update(inputs=[0, 999]), "an earlier node"),
        (lambda graph: first_node(graph, "constant").update(op="state"), "'state' is unknown"),
        (lambda graph: graph["inputs"][0].update(shape=[6, 5, 3]), "but the data's are [5, 6, 3]"),
    ],
)
def test_a_bad_file_is_refused(tenon, net, tmp_path, damage, cause):
    graph = json.loads((tmp_path / GRAPH).read_text())
    damage(graph)
    (tmp_path / GRAPH).write_text(json.dumps(graph))
    assert cause in tenon("train", "job.toml", "--dry-run", status=2).err


def test_damaged_nodes_never_crash(tenon, net, tmp_path):
    text, draw = (tmp_path / GRAPH).read_text(), random.Random(0)
    values = [-1, 0, 2**40, "n", "7n", 0.5, [], [0], [-1, -1], [2**40] * 4, ["3n", 2], "i32"]
    for _ in range(40):
        graph = json.loads(text)
        nodes = graph[draw.choice(["train", "batch_loss"])]["nodes"]
        node = nodes[at := draw.randrange(1, len(nodes))]
        if node["attrs"] and draw.random() < 0.6:
            node["attrs"][draw.choice(list(node["attrs"]))] = draw.choice(values)
        else:
            node["inputs"] = [draw.randrange(at) for _ in range(draw.randrange(4))]
        (tmp_path / GRAPH).write_text(json.dumps(graph))
        with tenon.start("train", "job.toml", "--dry-run", "--device", "cpu") as process:
            _, error = process.communicate(timeout=60)
        assert process.returncode in (0, 2), (node, error)
