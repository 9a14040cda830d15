"""A table of patients' visits with every kind of column, and an encoding of it by pandas."""

import numpy as np
import pandas as pd

KEYS = {"label": "outcome", "id": "visit"}


def visits(rows=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "visit": [f"v{seed}-{row}" for row in range(rows)],
            "age": np.round(random.normal(50, 15, rows), 1),
            "ward": random.choice(["a", "b", "x, y"], rows),
            "smokes": random.random(rows) < 0.4,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, rows), "D"),
            "clock": 1_700_000_000 + random.integers(0, 60, rows),
        }
    )
    frame["outcome"] = np.where((frame.ward == "a") | (frame.age > 60), "stays", "home")
    frame.loc[3::7, "age"] = np.nan
    frame.loc[2::9, "ward"] = None
    return frame


def numbers_of(frame):
    days = (frame.day - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    return frame[["age", "smokes", "clock"]].astype(float).assign(day=days)


def encoded(frame, training):
    known = numbers_of(training)
    scaled = ((numbers_of(frame) - known.mean()) / known.std(ddof=0)).fillna(0)
    wards = [frame.ward == ward for ward in ("a", "b", "x, y")]
    columns = [scaled.age, frame.age.isna(), *wards, frame.ward.isna()]
    return np.stack([*columns, scaled.smokes, scaled.day, scaled.clock], axis=1).astype(float)
