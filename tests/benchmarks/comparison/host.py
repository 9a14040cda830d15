"""Runs peers' scripts one after another, so that PyTorch is imported once for all of them.

Each line of input is a script and its arguments, in JSON. The answer is one line as well: the
script's result. An error ends the process, since it may have left the device unusable.
"""

import contextlib
import gc
import io
import json
import os
import runpy
import sys
from typing import Any

PACKAGES = {
    "torch": "PyTorch",
    "jax": "JAX",
    "opacus": "Opacus",
    "sklearn": "scikit-learn",
    "flash_kmeans": "flash-kmeans",
    "flashlib": "FlashLib",
    "faiss": "faiss",
    "onnxruntime": "ONNX Runtime",
}


def run(words: list[str]) -> dict[str, Any]:
    sys.argv, sys.path[0] = words, os.path.dirname(words[0])
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_path(words[0], run_name="__main__")
        except ModuleNotFoundError as error:
            return {"missing": error.name}
    results = [json.loads(line) for line in printed.getvalue().splitlines() if line[:1] == "{"]
    versions = {
        name: version
        for module, name in PACKAGES.items()
        if (version := getattr(sys.modules.get(module), "__version__", None))
    }
    return {**results[-1], "versions": versions}


def main() -> None:
    # Whatever a library prints goes to standard error. The pipe stays open until an error has
    # been printed, since this process is killed as soon as it closes.
    with open(os.dup(1), "w", closefd=False) as answers:
        os.dup2(2, 1)
        for line in sys.stdin:
            result = run(json.loads(line))
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
            print(json.dumps(result), file=answers, flush=True)


if __name__ == "__main__":
    main()
