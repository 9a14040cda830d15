"""Model.predict and embed on texts and images, against the same samples as files or arrays."""

import numpy as np
import pandas
import pytest
import tenon
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

TEXTS = ["a good film", "bad", "", 'Crème brûlée, "très" bon 🙂', "two\nlines of good and bad"]
HEAD = {"type": "dense", "units": 2}


def trained(folder, layers, **data):
    recipe = {"data": data, "model": {"layers": layers}, "optimizer": {"type": "sgd", "lr": 0.1}}
    return tenon.train(recipe, out=folder / "run", device="cpu", settings={"train.epochs": 1})


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    pandas.DataFrame({"text": TEXTS * 4, "label": [0, 1] * 10}).to_csv(
        folder / "a.csv", index=False
    )
    layers = [{"type": "embedding", "dim": 8}, {"type": "mean_tokens"}, HEAD]
    return trained(folder, layers, source=str(folder / "a.csv")), folder / "a.csv"


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    """Its embeddings are its pixels."""
    folder = tmp_path_factory.mktemp("images")
    for i in range(8):
        (folder / f"all/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(9 + i, 9, 3)).save(folder / f"all/{i % 2}/{i}.png")
    layers = [{"type": "flatten"}, HEAD]
    return trained(folder, layers, source=str(folder / "all"), size=[6, 5], filter="bicubic")


def test_texts_are_read_as_from_a_file(reader):
    model, table = reader
    expected = model.embed(table)[:5]
    assert len(np.unique(expected, axis=0)) == 5
    for texts in (TEXTS, tuple(TEXTS), np.array(TEXTS), pandas.Series(TEXTS, index=range(3, 8))):
        assert_allclose(model.embed(texts), expected, atol=1e-6)
    assert_allclose(model.embed(TEXTS[0]), expected[:1], atol=1e-6)
    assert_allclose(model.predict(TEXTS), model.predict(table)[:5], atol=1e-6)


def test_images_of_any_kind_and_size_are_resized_as_by_pillow(viewer, tmp_path):
    colour = Image.fromarray(noise(20, 31, 3))
    colour.save(tmp_path / "a.png")
    colour.save(tmp_path / "b.jpg")
    given = [colour, colour.quantize(9), colour.convert("CMYK"), colour.convert("1")]
    given += [noise(7, 8), noise(9, 4, 4), noise(40, 30, 3)[::-2], noise(6, 5, 3)]
    given += [tmp_path / "a.png", str(tmp_path / "b.jpg")]
    opened = [*given[:4], *map(Image.fromarray, given[4:8]), *map(Image.open, given[8:])]
    opened[5] = Image.alpha_composite(Image.new("RGBA", (4, 9), "white"), opened[5])
    resized = [image.convert("RGB").resize((5, 6), Image.Resampling.BICUBIC) for image in opened]
    expected = np.stack(resized).transpose(0, 3, 1, 2)
    assert_array_equal(np.rint(255 * viewer.embed(given)), expected.reshape(10, -1))
    assert_allclose(viewer.predict(given), viewer.predict(expected), atol=1e-6)
    # Arrays of a sample's own shape have their channels first.
    assert_array_equal(viewer.embed(list(expected)), viewer.embed(expected))
    assert_array_equal(viewer.embed(colour), viewer.embed(str(tmp_path / "a.png")))


def test_an_array_of_images_may_have_its_channels_last(viewer, tmp_path):
    last = noise(8, 6, 5, 3)
    first = last.transpose(0, 3, 1, 2)
    assert_array_equal(viewer.embed(last), viewer.embed(first))
    layers = [{"type": "conv2d", "channels": 2, "kernel": 3}, {"type": "flatten"}, HEAD]
    recipe = {"model": {"layers": layers}, "optimizer": {"type": "sgd"}, "train": {"epochs": 1}}
    models = [tenon.train(recipe, x, np.arange(8) % 2, device="cpu") for x in (first, last)]
    assert_array_equal(models[0].predict(first), models[1].predict(last))


def test_arrays_train_without_a_recipe():
    images = noise(40, 1, 6, 6) // 4
    images[::2, :, :3] += 150
    labels = np.arange(40) % 2
    model = tenon.train({}, images, labels, device="cpu")
    assert_array_equal(model.predict(images).argmax(1), labels)


def test_wrong_samples_are_named(reader, viewer, tmp_path):
    for model, given, cause in [
        (reader[0], ["a", None], "text 1 .* NoneType"),
        (reader[0], pandas.Series([None, "a"]), "text 0 "),
        (reader[0], ["a", "\ud800"], "text 1 .* not UTF-8"),
        (reader[0], [Image.new("L", (4, 4))], "does not take images"),
        (viewer, [noise(4, 4), np.zeros((4, 4))], "image 1 .* float64"),
        (viewer, [noise(3, 9, 9)], r"image 0 .* \[3, 9, 9\]"),
        (viewer, [noise(1, 70_000)], "image 0 .* limit"),
        (viewer, [tmp_path / "absent.png"], "absent.png"),
    ]:
        with pytest.raises(tenon.InputError, match=cause):
            model.embed(given)
