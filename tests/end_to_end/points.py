"""Tables of points for cluster, neighbors and pairwise, and those commands' results as arrays."""

from dataclasses import dataclass

import numpy as np


def blobs(rows, columns, count, spread=0.05, seed=0):
    """Points around `count` centres, and the centre of each."""
    random = np.random.default_rng(seed)
    classes = random.permutation(rows) % count
    centres = random.normal(size=(count, columns))
    return centres[classes] + spread * random.normal(size=(rows, columns)), classes


@dataclass
class Job:
    """Runs a command on a file or an array, and gives its report and the arrays that it wrote."""

    tenon: object
    device: str = "cpu"

    def save(self, name, array):
        np.save(self.tenon.folder / name, array)
        return name

    def write(self, content, name="table.csv"):
        data = content.encode() if isinstance(content, str) else content
        (self.tenon.folder / name).write_bytes(data)
        return name

    def __call__(self, command, points, *words):
        file = self.save("points.npy", points) if isinstance(points, np.ndarray) else points
        outcome = self.tenon(command, file, *words, "--device", self.device, "--json")
        report = outcome.json | {"log": outcome.err}
        arrays = (file for file in report["files"] if file.endswith(".npy"))
        return report, *(np.load(self.tenon.folder / file) for file in arrays)
