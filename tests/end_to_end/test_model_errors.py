"""Blocks, groups and averages that make no sense, or are too large, are refused by place."""

import time

import pytest

DENSE = '{ type = "dense", units = 10 }'
WIDE = ", ".join(['"$x"'] * 500)


def refused(tenon, recipe, layers=DENSE, more=""):
    text = recipe.read_text().replace(DENSE, layers)
    recipe.write_text(text + more)
    start = time.monotonic()
    outcome = tenon.train(recipe, status=2)
    assert time.monotonic() - start < 10
    return outcome


def nested(depth, keys=""):
    return f'{{ type = "sequential", {keys} layers = [' * depth + DENSE + "] }" * depth


@pytest.mark.parametrize(
    ("layers", "more", "parts"),
    [
        ('{ type = "sequential" }', "", [":7:", "needs 'layers'"]),
        ('{ type = "relu", repeat = -1 }', "", [":7:", "'repeat' must be at least 0"]),
        ('{ type = "relu", frozen = 1 }', "", [":7:", "true or false"]),
        ('{ type = "dense", units = 10, frozen = true }', "", ["all are frozen"]),
        (f'{{ type = "concat", layers = [{DENSE}], shortcut = 3 }}', "", ["a list of layers"]),
        (nested(8, "repeat = 4096,"), "", ["at most 4096 layers"]),
        (f'{{ type = "relu", name = "{"n" * 257}" }}', "", ["at most 256 bytes"]),
        ('{ type = "a" }', '[blocks.a]\ntype = "a"', ["16 deep", "cannot use itself"]),
        ('{ type = "haed" }', "[blocks.head]\nlayers = []", [":7:", "the nearest is 'head'"]),
        (DENSE, "[blocks.Sequential]\nlayers = []", [":17:", "cannot be called 'Sequential'"]),
        ('{ type = "a" }', '[blocks.a]\ntype = "dense"\nunits = "$n"', [":7:", "needs 'n'"]),
        (
            '{ type = "a", widht = 3 }',
            '[blocks.a]\ntype = "dense"\nunits = "$width"',
            [":7:", "the block 'a'", "the nearest is 'width'"],
        ),
        (
            '{ type = "a", n = 0 }',
            '[blocks.a]\ntype = "dense"\nunits = "$n"',
            [":7:", "'units' must be at least 1"],
        ),
        ('{ type = "a", x = 1 }', f'[blocks.a]\ntype = "a"\nx = [{WIDE}]', ["at most 128 MiB"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_layers(tenon, recipe, layers, more, parts):
    refused(tenon, recipe, layers, more).says(*parts)


GROUP = "[[optimizer.groups]]\n"


@pytest.mark.parametrize(
    ("more", "parts"),
    [
        (GROUP + 'match = "*.bais"', [":18:", "'*.bais' matches no parameter", "is '1.bias'"]),
        (GROUP + 'match = ["1", 2]', [":18:", "'match' must be a text"]),
        (GROUP + "rank = 4", [":17:", "gets no parameter"]),
        (GROUP + "rank = 1\n" + GROUP + 'match = "*.bias"', [":19:", "earlier group"]),
        (GROUP + "lr = 1", [":17:", "needs 'match' or 'rank'"]),
        (GROUP + "rank = 1\nmomentum = 0.9", [":19:", "unknown key 'momentum'", "'adam'"]),
        ("[optimizer.groups]\nrank = 1", ["[[optimizer.groups]]"]),
        ("[average]\nstart_epoch = 6", [":18:", "after the run's last epoch, 5"]),
        ('[average]\ntype = "mean"\ndecay = 0.9', [":19:", "'decay'"]),
        ("clip_norm = 0", [":17:", "'clip_norm' must be at least"]),
        ("accumulate = 2\n[privacy]\nnoise_multiplier = 1", [":17:", "privacy.micro_batch"]),
    ],
)
def test_updates(tenon, recipe, more, parts):
    refused(tenon, recipe, more=more).says(*parts)


def test_a_frozen_pattern_must_match(tenon, recipe):
    flags = ("--set", "model.layers.1.name=head", "--set", "model.frozen=haed")
    tenon.train(recipe, *flags, status=2).says("model.frozen=haed", "the nearest is 'head'")


@pytest.mark.parametrize("key", ["mean", "std"])
def test_a_scale_from_the_command_line_is_blamed_there(tenon, recipe, key):
    outcome = tenon.train(recipe, "--set", f"data.{key}=[0.5, 0.5]", status=2)
    outcome.says(f"the setting data.{key}=", "has 2 numbers")
    assert "own.toml" not in outcome.err


def test_a_block_hides_a_layer_of_its_name(tenon, recipe):
    own = recipe.read_text().replace('type = "dense", units = 10', 'type = "feed_forward"')
    recipe.write_text(own + '[blocks.feed_forward]\nlayers = [{ type = "dense", units = 10 }]\n')
    assert tenon.train(recipe, "--epochs", 1).json["parameters"] == 37 * 10
