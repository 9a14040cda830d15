"""What a private run's readers say, and that no row has a say in how another is read."""

import gzip
import re
import shutil

import numpy as np
import pytest
from harness import write_digits
from own_data import PRIVATE, Reading, refusal
from PIL import Image
from safetensors.numpy import load_file

# One step without noise over every row.
EXACT = ("--set", "privacy.sample_rate=1", "--noise-multiplier", 0, "--batch-size", 2)
ROWS = [f"p{i},{i}.5,{i % 5},{('no', 'yes')[i % 2]}" for i in range(12)]
TABLE = ["id,a,b,label", *ROWS]
BARE = [f"{i}.5,{i % 5},{i % 2}" for i in range(12)]
TEXTS = ["text,label", *(f"word{i},{('no', 'yes')[i % 2]}" for i in range(12))]
NAMED = {"ignore": "id", "classes": ["no", "yes"], "standardize": False}
NUMBERED = {"label": "3", "standardize": False}
PETS = {"classes": ["cat", "dog"], "size": 4, "channels": 1}
LAYERS = 'model.layers=[{type="embedding", dim=4}, {type="mean_tokens"}, {type="dense", units=2}]'
TOKENS = ("--set", LAYERS)


@pytest.fixture
def write(tmp_path):
    def write(lines, name="own.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(line + "\n" for line in lines))
        return name

    return write


@pytest.fixture
def pets(tmp_path):
    for name in ("cat", "dog"):
        for i in range(6):
            draw(tmp_path / f"pets/{name}/{i}.png", 40 * i)
    return tmp_path / "pets"


def draw(path, grey=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), grey).save(path)


def read(tenon, source, *words, **keys):
    return Reading(tenon, source, *EXACT, *words, **keys)


def said(reading):
    """The warnings, and the settings that the run's folder publishes."""
    return re.findall(r"warning: .*", reading.outcome.err), reading.settled


def weights(reading):
    tensors = load_file(reading.run / "model.safetensors")
    return {name: tensor.tolist() for name, tensor in tensors.items()}


def refused(tenon, source, *words, hiding=(), **keys):
    outcome = refusal(tenon, source, *EXACT, *words, **keys)
    printed = outcome.err.replace(str(tenon.folder), "").lower()
    for secret in hiding:
        assert str(secret) not in printed
    return outcome


@pytest.mark.parametrize(
    ("row", "parts"),
    [
        ("p,secret,1,no", ("column 2 ('a')", "not a plain number")),
        ("p,4321e99,1,no", ("column 2 ('a')", "too large")),
        ('p,"4321,5",1,no', ("column 2 ('a')", "one decimal mark")),
        ("p,1,1,secret", ("column 4 ('label')", "not in 'classes'")),
    ],
)
def test_an_error_names_a_cells_place_but_not_the_cell(tenon, write, row, parts):
    outcome = refused(tenon, write([*TABLE, row]), hiding=("secret", 4321), **NAMED)
    outcome.says("own.csv:14", *parts)


@pytest.mark.parametrize(
    ("label", "keys", "cause"),
    [
        ("secret", {}, "is a name"),
        ("-4321", {}, "not a whole number from 0"),
        ("secret", {"task": "regression", "outputs": 1, "loss": "mse"}, "regression needs"),
    ],
)
def test_an_error_does_not_quote_a_label_among_numbers(tenon, write, label, keys, cause):
    name = write(["a,b,label", *BARE, f"1,1,{label}"])
    outcome = refused(tenon, name, hiding=("secret", 4321), standardize=False, **keys)
    outcome.says("own.csv:14", cause)


def test_a_line_that_may_be_a_row_is_not_quoted_as_a_header(tenon, write):
    name = write(["secret,words", *BARE])
    refused(tenon, name, hiding=["secret"], label="kind").says("own.csv", "no column 'kind'")
    name = write(["secret words,no", *TEXTS[1:]])
    refused(tenon, name, hiding=["secret"], length=4).says("own.csv:1", "not a header")


def test_a_summary_row_without_a_label_is_left_out_in_silence(tenon, write):
    clean = read(tenon, write(TABLE), **NAMED)
    more = read(tenon, write([*TABLE, "Sum,1,2,"]), **NAMED)
    assert (said(more), weights(more)) == (said(clean), weights(clean))


def test_a_class_of_one_is_not_named_before_the_refusal(tenon, write):
    name = write([*TABLE, "p,1,1,secret"])
    refused(tenon, name, hiding=["secret"], ignore="id", outputs=3).says("'classes'")


def test_tables_as_programs_save_them_give_the_clean_files_weights(tenon, write):
    def between(separator):
        return [line.replace(",", separator) for line in TABLE]

    clean = weights(read(tenon, write(TABLE), **NAMED))
    for lines in (
        ["The id and label of 12 people", "Made in 2024,,,", "", *TABLE],
        [line.replace(".", ",") for line in between(";")],
        between("|"),
        ["# " + between(" ")[0], *between(" ")[1:]],
        [TABLE[0], ",cm,kg,", "# a note", *ROWS[:5], TABLE[0], *ROWS[5:]],
        [TABLE[0], '"two\nlines"' + ROWS[0][2:], *ROWS[1:]],
        ["," + TABLE[0], *(f"{i},{row}" for i, row in enumerate(ROWS))],
        [between("\t")[0], *(f'"{i + 1}"\t{row}' for i, row in enumerate(between("\t")[1:]))],
    ):
        assert weights(read(tenon, write(lines), **NAMED)) == clean, lines


def test_a_row_does_not_choose_the_separator(tenon, write):
    clean = read(tenon, write(TABLE), **NAMED)
    more = read(tenon, write([*TABLE, "1 " * 99 + ",1,1,no"]), **NAMED)
    assert said(more) == said(clean)


def test_a_row_that_counts_from_zero_is_no_header(tenon, write):
    keys = NUMBERED | {"outputs": 3}
    clean = read(tenon, write(BARE), **keys)
    assert said(read(tenon, write(["0,1,2", *BARE]), **keys)) == said(clean)


def test_a_guessed_header_is_not_published(tenon, write):
    clean = read(tenon, write(BARE), **NUMBERED)
    more = read(tenon, write(["secret,other,words", *BARE]), **NUMBERED)
    assert (said(more), weights(more)) == (said(clean), weights(clean))


def test_rows_must_bear_out_what_the_first_suggests(tenon, write):
    name = write(["1;2;0", *BARE])
    refused(tenon, name, **NUMBERED).says("own.csv:2", "another separator")
    name = write(["a;b;label", "p;1;2;0", *(row.replace(",", ";") for row in BARE)])
    refused(tenon, name, standardize=False).says("own.csv:3", "row names")


def test_a_file_in_which_an_open_quote_could_swallow_rows_is_refused(tenon, write):
    keys = {"classes": ["no", "yes"], "length": 4}
    name = write([*TEXTS, 'a screen of 5",yes'])
    refused(tenon, name, *TOKENS, **keys).says("own.csv:14", "ends in a quote")
    quoted = [*TEXTS, 'a "fine" one,yes', 'it is "fine",yes', '"two\nlines of 5""",no']
    read(tenon, write(quoted), *TOKENS, **keys)
    name = write([TEXTS[0], '"open,no', *quoted[1:]])
    refused(tenon, name, *TOKENS, **keys).says("own.csv:2", "quote")


def test_a_row_cannot_turn_a_table_into_texts(tenon, write):
    name = write([*TABLE, "text,label", *TEXTS[1:]])
    outcome = refused(tenon, name, *TOKENS, classes=["no", "yes"])
    outcome.says("own.csv:1", 'source = "table"')


def test_whole_numbers_are_class_numbers_without_a_zero(tenon, write, tmp_path):
    rows = ["a,label", *(f"{i},{1 + i % 2}" for i in range(12))]
    keys = {"outputs": 3, "standardize": False}
    clean = read(tenon, write(rows), **keys)
    assert said(read(tenon, write([*rows, "1,0"]), **keys)) == said(clean)
    np.savez(tmp_path / "hot.npz", x=np.ones((12, 2)), y=np.eye(3)[1 + np.arange(12) % 2])
    assert "classes" not in read(tenon, "hot.npz", outputs=3).settled


def test_files_of_lines_need_classes_and_may_lack_one(tenon, write, tmp_path):
    write([f"word{i}" for i in range(12)], "lines/no.txt")
    write(["one"], "lines/secret.txt")
    refused(tenon, "lines", *TOKENS, hiding=["secret"]).says("needs 'classes'")
    keys = {"classes": ["no", "yes"]}
    outcome = refused(tenon, "lines", *TOKENS, hiding=["secret"], **keys)
    outcome.says("class file 1", "not in 'classes'")
    (tmp_path / "lines/secret.txt").rename(tmp_path / "lines/yes.txt")
    with_one = said(read(tenon, "lines", *TOKENS, **keys))
    write([], "lines/yes.txt")
    assert said(read(tenon, "lines", *TOKENS, **keys)) == with_one
    (tmp_path / "lines/yes.txt").unlink()
    assert said(read(tenon, "lines", *TOKENS, **keys)) == with_one


def test_images_are_left_out_in_silence_and_a_class_may_have_none(tenon, pets):
    """None of the cats is held out, and a run with noise may not say that either."""
    clean = said(Reading(tenon, "pets", *PRIVATE, **PETS))
    draw(pets / "cat/secret.gif")
    draw(pets / "secret.png")
    for image in (pets / "dog").iterdir():
        image.unlink()
    assert said(Reading(tenon, "pets", *PRIVATE, **PETS)) == clean
    shutil.rmtree(pets / "dog")
    assert said(Reading(tenon, "pets", *PRIVATE, **PETS)) == clean


def test_an_image_goes_by_its_position(tenon, pets):
    (pets / "dog/secret.png").write_text("no image")
    refused(tenon, "pets", hiding=["secret"], **PETS).says("pets/dog: image 6", "damaged")
    (pets / "dog/secret.png").unlink()
    draw(pets / "secret/1.png")
    refused(tenon, "pets", hiding=["secret"], **PETS).says("pets: image 12", "not in 'classes'")


def test_images_cannot_make_a_split_that_leaves_the_others_out(tenon, pets):
    for name in ("cat", "dog"):
        draw(pets / f"train/{name}/1.png")
    refused(tenon, "pets", **PETS).says("pets", "training split", "'source'")


@pytest.mark.parametrize(
    ("shape", "spoil", "cause"),
    [
        ((137, 2, 2, 2), bytes, "[N, 2, 2, 2]"),
        ((137, 2), lambda content: content[:-8], "truncated"),
        ((137, 2), lambda content: content + bytes(137), "more bytes follow"),
    ],
)
def test_an_arrays_errors_do_not_count_its_rows(tenon, tmp_path, shape, spoil, cause):
    np.save(tmp_path / "x.npy", np.zeros(shape))
    np.save(tmp_path / "y.npy", np.arange(137) % 2)
    (tmp_path / "x.npy").write_bytes(spoil((tmp_path / "x.npy").read_bytes()))
    refused(tenon, "x.npy", hiding=[137]).says("x.npy", cause)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[:-1], "truncated"),
        (lambda content: content + b"1", "goes on"),
        (lambda content: gzip.compress(content)[:-20], "truncated"),
        (lambda content: content[:7] + b"\x88" + content[8:-36], "number of rows"),
    ],
)
def test_idx_errors_do_not_count_rows_or_bytes(tenon, tmp_path, spoil, cause):
    images = write_digits(tmp_path / "digits", train=137) / "train-images-idx3-ubyte"
    images.write_bytes(spoil(images.read_bytes()))
    outcome = refused(tenon, "digits", outputs=10)
    outcome.says(images.name, cause)
    assert not re.search(r"\d{3}|\d bytes", outcome.err.replace(str(tmp_path), ""))


def test_cifar_errors_show_no_count_and_no_label(tenon, tmp_path, write):
    write(["cat", "dog"], "cifar/batches.meta.txt")
    batch = tmp_path / "cifar/data_batch_1.bin"
    batch.write_bytes(bytes(3073 * 137 + 5))
    refused(tenon, "cifar", path="cifar", hiding=[137, 3073 * 137 + 5]).says("last record")
    batch.write_bytes(bytes(3073 * 5) + bytes([137]) * 3073)
    refused(tenon, "cifar", path="cifar", hiding=[137]).says("record 5", "out of range")
