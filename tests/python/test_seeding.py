"""The default start, which samples rows and keeps centroids in batches, beside the greedy one."""

import numpy as np
import pytest
import tenon
from sklearn.cluster import kmeans_plusplus


def blobs(random, rows, columns, count, spread):
    centers = random.normal(0, spread, (count, columns))
    return centers[random.integers(count, size=rows)] + random.normal(size=(rows, columns))


def with_far_rows(random):
    rows = random.normal(size=(30_000, 2))
    rows[:8, 0] = 10.0 ** np.arange(3, 11)
    return rows


CASES = {
    "narrow blobs": (lambda random: blobs(random, 6000, 3, 100, 100), 100),
    "wide blobs": (lambda random: blobs(random, 6000, 16, 150, 10), 150),
    "one cloud": (lambda random: random.normal(size=(20_000, 8)), 100),
    "far rows": (with_far_rows, 12),
}


@pytest.mark.parametrize("case", CASES)
def test_the_inertia_is_as_low_as_from_the_greedy_start(device, case):
    draw, k = CASES[case]
    rows = draw(np.random.default_rng(0))

    def inertia(init, seed):
        options = {"init": init, "n_init": 1, "max_iter": 10, "tol": 0, "random_state": seed}
        return tenon.KMeans(k, device=device, **options).fit(rows).inertia_

    seeds = range(12)
    ours = [inertia("k-means++", seed) for seed in seeds]
    greedy = [inertia(kmeans_plusplus(rows, k, random_state=seed)[0], seed) for seed in seeds]
    assert np.mean(ours) <= 1.01 * np.mean(greedy)
