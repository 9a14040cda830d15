"""Check that each folder of the core includes only earlier ones, and that nothing else sees it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "core/src"
ORDER = [
    *("base", "registry", "compiler", "runtime", "recipe", "data", "model", "privacy"),
    *("clustering", "inference", "training", "testing"),
]
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}


def includes(folder: Path) -> list[tuple[Path, int, str]]:
    return [
        (file, number, found[1])
        for file in sorted(folder.rglob("*"))
        if file.suffix in SUFFIXES
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if (found := re.match(r'#\s*include ["<](.*)[">]', line))
    ]


def faults() -> list[str]:
    found = [
        f"core/src/{entry.name} has no place in the order"
        for entry in CORE.iterdir()
        if entry.name not in (*ORDER, "host.cpp")
    ]
    for place, folder in enumerate(ORDER):
        for file, line, name in includes(CORE / folder):
            if name.split("/")[0] in ORDER[place + 1 :] or ".." in name:
                found.append(f"{file.relative_to(ROOT)}:{line}: {folder} may not include {name}")
    for outside in ("core/include", "backends", "plugins", "apps"):
        for file, line, name in includes(ROOT / outside):
            if "core/src" in name:
                found.append(f"{file.relative_to(ROOT)}:{line}: only the core may include {name}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
