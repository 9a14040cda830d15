"""--init-from on the files that PyTorch's users really have."""

import subprocess
from collections import OrderedDict

import pytest
import torch
from comparison import CHANNELS, CLASSES, COMMAND, Trial, layer, saved_tensors
from safetensors.torch import load_file, save_file
from torch import nn

LAYERS = [
    layer("conv2d", name="conv", channels=4, kernel=3),
    layer("batch_norm", name="norm"),
    layer("global_avg_pool"),
    layer("dense", name="fc", units=CLASSES),
]


def pretrained(classes=CLASSES):
    parts = {"conv": nn.Conv2d(CHANNELS, 4, 3), "norm": nn.BatchNorm2d(4)}
    return nn.Sequential(OrderedDict(**parts, fc=nn.Linear(4, classes)))


@pytest.fixture
def start_from(tmp_path):
    """Trains at a rate of zero, and gives the weights or the error. `fresh` are the seed's."""

    def run(path, *words, status=0):
        arguments = [COMMAND, "train", tmp_path / "recipe.toml", "--device", "cpu", "--overwrite"]
        arguments += ["--out", tmp_path / "tuned", "--init-from", path, *words]
        result = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else load_file(tmp_path / "tuned/model.safetensors")

    run.fresh = Trial("cpu", tmp_path).tenon(LAYERS, optimizer={"lr": 0.0})[1]
    return run


def assert_same(actual, expected, *layers):
    for name in (f"{part}.{kind}" for part in layers for kind in ("weight", "bias")):
        assert torch.equal(actual[name], expected[name].float()), name


def compiled_inside(model):
    return {name.replace("conv.", "conv._orig_mod."): x for name, x in model.state_dict().items()}


@pytest.mark.parametrize(
    "save",
    [
        lambda model: model.half().state_dict(),
        lambda model: model.bfloat16().state_dict(),
        lambda model: nn.DataParallel(model).cpu().state_dict(),
        lambda model: model.state_dict(prefix="_orig_mod.module."),
        lambda model: model.state_dict(prefix="_module."),
        lambda model: torch.optim.swa_utils.AveragedModel(model).state_dict(),
        compiled_inside,
    ],
    ids=["f16", "bf16", "parallel", "compiled", "opacus", "averaged", "compiled_inside"],
)
def test_a_state_dict_loads_as_it_is_saved(start_from, tmp_path, save):
    model = pretrained()
    save_file(save(model), tmp_path / "start.safetensors")
    assert_same(start_from(tmp_path / "start.safetensors"), saved_tensors(model), "conv", "fc")


def test_a_new_head_must_be_asked_for(start_from, tmp_path):
    model, path = pretrained(classes=1000), tmp_path / "start.safetensors"
    save_file(model.state_dict(), path)
    message = start_from(path, status=2)
    assert "fc.weight is [1000, 4] but must be [5, 4]" in message
    assert message.rstrip().endswith("give --init-skip fc")
    assert "'fx' matches no tensor" in start_from(
        path, "--init-skip", "fc", "--init-skip", "fx", status=2
    )

    tuned = start_from(path, "--init-skip", "fc")
    assert_same(tuned, model.state_dict(), "conv", "norm")
    assert_same(tuned, start_from.fresh, "fc")


def test_a_run_folder_stands_for_its_model(start_from, tmp_path):
    assert_same(start_from(tmp_path, "--seed", "9"), start_from.fresh, "conv", "fc")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_gets_the_way_to_convert_it(start_from, tmp_path, zipped):
    path = tmp_path / "model.pt"
    torch.save(pretrained().state_dict(), path, _use_new_zipfile_serialization=zipped)
    assert "safetensors.torch.save_file(" in start_from(path, status=2)
