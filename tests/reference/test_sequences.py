"""A plugin's attention and its changes to lengths, and a class for each token or pixel."""

import math
from pathlib import Path

import counterparts as like
import numpy as np
import pytest
import torch
from comparison import CLASSES, COMMAND, VOCABULARY, TextTrial, Trial, layer
from models import SHORT, conv2d, dense, embedding, modules, recurrent, residual, tables
from private_step import ROWS, assert_close, norms_of, private_step
from test_clipping import clipped_means, sample_gradients
from test_export import export
from torch import nn
from torch.nn import functional
from transformer_parts import rotated

WIDTH, HEADS = 12, 3
MEAN = layer("mean_tokens"), like.MeanTokens()


@pytest.fixture(autouse=True)
def sequence_layers(monkeypatch, tmp_path):
    plugin = Path(COMMAND).parents[1] / "tests/plugins/libtenon_test_sequence_layers.so"
    if not plugin.exists():
        pytest.skip("needs the tests' plugins, built or installed")
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / plugin.name).symlink_to(plugin)
    monkeypatch.setenv("TENON_PLUGIN_PATH", str(tmp_path / "plugins"))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        nn.init.normal_(self.norm.weight, 1, 0.3)
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        if x.shape[1] == 0:
            return x
        q, k, v = (
            project(self.norm(x)).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        mixed = functional.scaled_dot_product_attention(rotated(q, 1e4), rotated(k, 1e4), v)
        return x + self.out(mixed.transpose(1, 2).flatten(2))


class ClassToken(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(WIDTH))

    def forward(self, x):
        return torch.cat([self.weight[None, None], x], 1)


class EveryOther(nn.Module):
    def forward(self, x):
        return x[:, ::2]


def attention():
    return layer("test.attention", heads=HEADS), Attention()


def class_token(states_lengths=False):
    return layer("test.class_token", states_lengths=states_lengths), ClassToken()


def every_other(states_lengths):
    return layer("test.every_other", states_lengths=states_lengths), EveryOther()


def text_model(*entries):
    entries = [embedding(WIDTH), *entries, dense(WIDTH, CLASSES)]
    return tables(entries), like.EachText(*modules(entries))


def transformer():
    return text_model(attention(), class_token(), attention(), MEAN)


def test_attention_trains_as_in_pytorch(device, tmp_path):
    TextTrial(device, tmp_path, SHORT).compare(*transformer())


@pytest.mark.parametrize("method", ["auto", "formed"])
def test_attention_trains_privately(device, tmp_path, method):
    trial = TextTrial(device, tmp_path, SHORT, train_rows=ROWS)
    layers, model = transformer()
    gradients = sample_gradients(model, *trial.splits["train"])
    clip = norms_of(gradients.values()).median().item()
    assert_close(
        private_step(trial, layers, model.state_dict(), clip, gradients=method),
        clipped_means([gradients], clip),
    )


def test_attention_starts_as_in_pytorch_and_is_exported(tmp_path):
    trial = TextTrial("cpu", tmp_path, SHORT)
    layers, model = transformer()
    _, weights = trial.tenon(layers, optimizer={"lr": 0})
    drawn = [weights[f"1.{name}.weight"] for name in ("query", "key", "value", "out")]
    assert len({each[0, 0].item() for each in drawn}) == len(drawn)
    assert all(0.9 < each.abs().max() * math.sqrt(WIDTH) <= 1 for each in drawn)

    model.load_state_dict(weights)
    tokens = trial.splits["train"][0][:7]
    np.testing.assert_allclose(export(trial)[1](tokens), model.double()(tokens).detach(), atol=1e-5)


CHANGES = {
    "followed_concat": lambda: [class_token()],
    "stated_concat": lambda: [class_token(True)],
    "stated_gather": lambda: [class_token(), every_other(True)],
    "in_branches": lambda: [
        residual([class_token(), every_other(True)], [class_token(True), every_other(True)])
    ],
}
READERS = {
    "mean_tokens": lambda: MEAN,
    "lstm": lambda: recurrent("lstm", WIDTH, WIDTH // 2, bidirectional=True),
    "gru": lambda: recurrent("gru", WIDTH, WIDTH),
    "rnn": lambda: recurrent("rnn", WIDTH, WIDTH),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("change", CHANGES)
def test_lengths_follow_the_sequence(device, tmp_path, change, reader):
    trial = TextTrial(device, tmp_path, SHORT)
    trial.compare(*text_model(*CHANGES[change](), READERS[reader]()))


@pytest.mark.parametrize("reader", READERS)
def test_lengths_that_were_lost_name_the_layer(tmp_path, reader):
    trial = TextTrial("cpu", tmp_path, SHORT)
    layers, _ = text_model(every_other(False), READERS[reader]())
    cause = rf"\({reader}\).*layer 1 \(test.every_other\).* 5 positions to 3.*with_lengths"
    with pytest.raises(AssertionError, match=cause):
        trial.tenon(layers)


class Labelled(Trial):
    """A class for each token or pixel. A third have none, as have all of the first row."""

    def __init__(self, device, folder, tokens):
        self.tokens, self.arrays = tokens, {}
        super().__init__(device, folder, ROWS)
        np.savez(folder / "rows.npz", **self.arrays)
        self.data = {"source": str(folder / "rows.npz"), "classes_per": "position"}
        self.data |= {"vocabulary": VOCABULARY} if tokens else {}

    def make_split(self, name, rows):
        x = torch.randint(VOCABULARY, (rows, 7)) if self.tokens else torch.randn(rows, 5, 6, 3)
        labels = torch.randint(CLASSES, x.shape[:3])
        labels[torch.rand(labels.shape) < 1 / 3] = -1
        labels.flatten(1)[:, 0].clamp_(min=0)
        split = "train" if name == "train" else "test"
        self.arrays |= {f"x_{split}": x.numpy(), f"y_{split}": labels.numpy()}
        self.splits[name] = x if self.tokens else x.movedim(-1, 1).double(), labels


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
@pytest.mark.parametrize("tokens", [True, False], ids=["tokens", "pixels"])
def test_cross_entropy_for_each_position(device, tmp_path, tokens, smoothing):
    trial = Labelled(device, tmp_path, tokens)
    entries = [embedding(WIDTH), dense(WIDTH, CLASSES)] if tokens else [conv2d(3, CLASSES, 3, 1, 1)]
    model = nn.Sequential(*modules(entries))
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    report, weights = trial.tenon(
        tables(entries),
        start,
        loss={"type": "cross_entropy", "label_smoothing": smoothing},
        optimizer={"lr": 1},
    )

    inputs, labels = trial.splits["train"]
    scores = model.double()(inputs)
    loss = functional.cross_entropy(
        scores.mT if tokens else scores, labels, ignore_index=-1, label_smoothing=smoothing
    )
    loss.backward()
    assert report["epochs"][0]["train_loss"] == pytest.approx(loss.item(), rel=2e-6)
    assert_close(
        {name: start[name].double() - weights[name] for name in start},
        {name: parameter.grad for name, parameter in model.named_parameters()},
    )


@pytest.mark.parametrize(
    ("last", "loss", "cause"),
    [
        ([MEAN[0]], "cross_entropy", r"gives \[13, 5\], but the labels are \[13, 7\]"),
        ([], "mse", 'use the loss "cross_entropy"'),
    ],
)
def test_a_class_for_each_position_needs_scores_for_each(tmp_path, last, loss, cause):
    trial = Labelled("cpu", tmp_path, tokens=True)
    with pytest.raises(AssertionError, match=cause):
        trial.tenon([layer("embedding", dim=CLASSES), *last], loss={"type": loss})
