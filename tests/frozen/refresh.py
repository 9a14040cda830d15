"""Record the built Tenon in tests/frozen/MAJOR.MINOR. Run it just before that version's release.

usage: refresh.py, with the Python of the tests, after building the product
"""

import functools
import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import observe
from observe import HERE, ROOT, RUNS, TREE, ask, run
from safetensors.numpy import save_file

# "cafe" with an accent is there both composed and decomposed, since the two are different words.
WORDS = ["good", "Bad", "isn\u2019t", "caf\u00e9", "cafe\u0301", "\u00dcBER", "42", "\u6771\u4eac"]


def write_data(folder):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 3
    images = random.integers(0, 128, (60, 3, 6, 6), dtype=np.uint8)
    images[np.arange(60), labels] += 127
    np.savez(folder / "images.npz", x=images, y=labels)
    texts = [f"{' '.join(random.choice(WORDS, 4))},{'ab'[row % 2]}\n" for row in range(32)]
    (folder / "texts.csv").write_text("text,label\n" + "".join(texts), encoding="utf-8")
    rows = [f"{a:.2f},{b:.2f},{'ab'[int(a > b)]}\n" for a, b in random.normal(5, 2, (40, 2))]
    (folder / "table.csv").write_text("x,y,kind\n" + "".join(rows))
    shapes = {"0.weight": (4, 2), "0.bias": (4,)}
    start = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(start, folder / "start.safetensors")


def write_record(file, record):
    """With a line for each entry, so that the file stays short."""

    def table(entries, indent, show):
        lines = (f"{indent} {json.dumps(key)}: {show(entries[key])}" for key in sorted(entries))
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    def show_part(part):
        flat = functools.partial(json.dumps, sort_keys=True)
        return table(part, " ", flat) if isinstance(part, dict) else flat(part)

    file.write_text(table(record, "", show_part) + "\n")


def copy_sources(folder):
    examples = ROOT / "plugins/example"
    files = [file for end in ("c", "cpp", "hpp") for file in examples.glob(f"*/*.{end}")]
    for file in (*files, examples / "layer/recipe.toml"):
        copy = folder / file.relative_to(examples)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    shutil.copy(HERE / "program.c", folder)


def main():
    version = re.search(r"\d+\.\d+", run(TREE / "bin/tenon", "--version"))[0]
    release = HERE / version
    if release.exists():
        raise SystemExit(f"{release} exists. Remove it first, and only if it was never released.")
    with tempfile.TemporaryDirectory(prefix="tenon-") as scratch:
        made, used = Path(scratch, "runs"), Path(scratch, "used")
        shutil.copytree(HERE / "recipes", made)
        write_data(made)
        for name in RUNS:
            # A run stores absolute paths. These are the same on every machine.
            ask("train", f"/proc/self/cwd/{name}.toml", "--out", name, "--device", "cpu", cwd=made)
        shutil.copytree(made, used)
        record = {
            "flags": observe.flags(),
            "components": observe.components(),
            "python": observe.python_names(),
            "recipes": sorted(file.stem for file in TREE.glob("share/tenon/recipes/*.toml")),
            "runs": {name: observe.use_run(name, used) for name in RUNS},
            "defaults": observe.recipe_defaults(used),
            "points": observe.use_points(used),
        }
        unread = shutil.ignore_patterns(".lock", "report.html")
        shutil.copytree(made, release / "runs", ignore=unread)
    # With new times, so that the build sees them change.
    shutil.copytree(ROOT / "core/include", release / "include", copy_function=shutil.copy)
    copy_sources(release / "sources")
    write_record(release / "record.json", record)
    print(release)


if __name__ == "__main__":
    main()
