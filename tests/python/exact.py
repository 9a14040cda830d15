"""Awkward rows, and a float64 search of them to compare with."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

TOLERANCE = 1e-5


def _with_outliers(random, rows):
    far = random.choice(len(rows), 4, replace=False)
    rows[far[:2]] *= 1e7
    rows[far[2:], 0] = 999_999_999
    return rows


def _in_groups(random, rows):
    return random.normal(0, 50, (3, rows.shape[1]))[random.integers(3, size=len(rows))] + rows / 1e3


KINDS = {
    "offset": lambda random, rows: rows + 1e5 * random.normal(size=rows.shape[1]),
    "outliers": _with_outliers,
    "tails": lambda random, rows: rows * random.lognormal(0, 4, (len(rows), 1)),
    "duplicates": lambda random, rows: rows[random.integers(40, size=len(rows))],
    "scales": lambda random, rows: rows * np.logspace(-6, 6, rows.shape[1]),
    "groups": _in_groups,
}


def awkward(kind, rows, columns, dtype):
    random = np.random.default_rng([list(KINDS).index(kind), rows, columns])
    return KINDS[kind](random, random.normal(size=(rows, columns))).astype(dtype)


def distances(queries, base, metric):
    """All of them, and what float64 itself leaves uncertain in each."""
    queries, base = queries.astype(float), base.astype(float)
    if metric == "euclidean":
        return cdist(queries, base), np.zeros((len(queries), len(base)))
    if metric == "inner_product":
        return -queries @ base.T, 1e-14 * (abs(queries) @ abs(base.T))
    # One less the cosine would lose the digits of a small angle.
    chords = cdist(*(rows / np.linalg.norm(rows, axis=1)[:, None] for rows in (queries, base)))
    return chords**2 / 2, 1e-15 * chords + 1e-30


def assert_close(found, expected, slack):
    wrong = ~(abs(found - expected) <= TOLERANCE * abs(expected) + slack)
    assert_allclose(found[wrong], expected[wrong], rtol=TOLERANCE)


def assert_nearest(queries, base, metric, indices, found=None):
    """With no queries, they are the base's own rows. Where distances tie, either row is right."""
    table, slack = distances(base if queries is None else queries, base, metric)
    if queries is None:
        np.fill_diagonal(table, np.inf)
    indices = indices.reshape(len(table), -1)
    assert indices.min() >= 0 and np.diff(np.sort(indices)).all()
    chosen, slack = (np.take_along_axis(each, indices, 1) for each in (table, slack))
    assert_close(chosen, np.sort(table)[:, : indices.shape[1]], 2 * slack)
    if found is not None:
        assert_close(found, chosen, slack)
