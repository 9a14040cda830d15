"""Points in .npz, safetensors and .fvecs files give what the same .npy file gives."""

import json
import struct
import time
import zipfile

import numpy as np
import pytest
from own_data import Reading
from safetensors.numpy import save_file

LABELS = np.arange(30) % 3
# Small whole numbers, which every type holds exactly.
POINTS = np.random.default_rng(0).integers(0, 9, (30, 5)) + 40 * LABELS[:, None]


def vecs(points, dtype):
    return b"".join(struct.pack("<i", len(row)) + row.astype(dtype).tobytes() for row in points)


def tensor_file(entry, content):
    header = json.dumps({"x": {"data_offsets": [0, len(content)]} | entry}).encode()
    return struct.pack("<Q", len(header)) + header + content


def cluster(tenon, *words, **options):
    return tenon("cluster", *words, "-k", 3, "--device", "cpu", "--json", **options)


def test_every_format_gives_the_same_neighbours(tenon, tmp_path):
    single = POINTS.astype(np.float32)
    np.save(tmp_path / "plain.npy", single)
    np.savez(tmp_path / "only.npz", POINTS)
    np.savez_compressed(tmp_path / "named.NPZ.npz", embeddings=single, labels=LABELS, ids=LABELS)
    save_file({"a": single[::-1].copy(), "b": single.astype("f2")}, tmp_path / "two.safetensors")
    brain = (single.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    (tmp_path / "bf16.safetensors").write_bytes(
        tensor_file({"dtype": "BF16", "shape": [30, 5]}, brain)
    )
    for name, dtype in {"p.fvecs": "<f4", "p.ivecs": "<i4", "p.BVECS": "u1"}.items():
        (tmp_path / name).write_bytes(vecs(POINTS, dtype))
    exact = np.sort(np.linalg.norm(POINTS[:, None] - POINTS, axis=2))[:, 1:4]
    for path in (
        *("plain.npy", "only.npz", "named.NPZ.npz", "two.safetensors:b", "bf16.safetensors"),
        *("p.fvecs", "p.ivecs", "p.BVECS"),
    ):
        words = ("-k", 3, "--metric", "euclidean", "--device", "cpu", "--out", "o", "--overwrite")
        tenon("neighbors", path, *words)
        assert np.load(tmp_path / "o/distances.npy") == pytest.approx(exact, rel=1e-5), path


def test_labels_may_be_an_array_beside_the_points(tenon, tmp_path):
    np.savez(tmp_path / "set.npz", vectors=POINTS, kind=np.array(["a", "b", "c"])[LABELS])
    save_file({"y": LABELS, "extra": LABELS * 0}, tmp_path / "truth.safetensors")
    for points, labels in (
        ("set.npz", "kind"),
        ("set.npz", "set.npz:kind"),
        ("set.npz:vectors", "truth.safetensors"),
    ):
        assert cluster(tenon, points, "--labels", labels).json["accuracy"] == 1
    cluster(tenon, "set.npz", status=2).says("set.npz:NAME", "'kind', 'vectors'")
    cluster(tenon, "set.npz:other", status=2).says("no array 'other'", "'kind', 'vectors'")
    cluster(tenon, "set.npz:kind", status=2).says("(kind)", "texts")


def test_a_safetensors_file_trains_as_a_npz_file_does(tenon, tmp_path):
    arrays = {"x": POINTS.astype(np.float32), "y": LABELS}
    np.savez(tmp_path / "set.npz", **arrays)
    save_file(arrays, tmp_path / "set.safetensors")
    facts = [Reading(tenon, f"set.{kind}", outputs=3).facts for kind in ("npz", "safetensors")]
    assert facts[0] == facts[1]


FAULTS = {
    "ends within row 29": ("p.fvecs", vecs(POINTS, "<f4")[:-1]),
    "row 3 (counting from 0) has 4": ("p.fvecs", vecs([*POINTS[:3], POINTS[3, :4]] * 2, "<f4")),
    "not a .fvecs file": ("p.fvecs", b"1,2,3\n4,5,6\n"),
    "does not start as a safetensors": ("p.safetensors", b"version https://git-lfs"),
    "limit of 16 MiB": ("p.safetensors", struct.pack("<Q", 2**40) + b"{}"),
    "'F8_E4M3'": ("p.safetensors", tensor_file({"dtype": "F8_E4M3", "shape": [4]}, bytes(4))),
    "truncated": ("p.safetensors", tensor_file({"dtype": "F32", "shape": [2**40, 9]}, bytes(4))),
    "one or two axes": ("p.safetensors", tensor_file({"dtype": "U8", "shape": [4] * 3}, bytes(64))),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_file_is_refused_with_the_cause(tenon, tmp_path, cause):
    name, content = FAULTS[cause]
    (tmp_path / name).write_bytes(content)
    cluster(tenon, name, status=2).says(name, cause)


def test_a_small_archive_of_a_huge_array_is_refused_at_once(tenon, tmp_path):
    with zipfile.ZipFile(tmp_path / "small.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", bytes(2**24))
    start = time.monotonic()
    cluster(tenon, "small.npz", status=2).says("small.npz", "more bytes than the file can hold")
    assert time.monotonic() - start < 5
