"""Reading a table of impressions in each format, beside pandas reading the same bytes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from race import race, spell

import rcrank


def impressions(rows, features=20):
    rng = np.random.default_rng(0)
    search = np.arange(rows) // 20
    roles = {
        "search_id": search,
        "item_id": np.char.add("A", (np.arange(rows) % 50_000).astype(str)),
        "timestamp": (pd.Timestamp("2024-01-01") + pd.to_timedelta(search, "min")).astype(str),
        "clicked": (rng.random(rows) < 0.1).astype(int),
        "brand": rng.choice(["Acme", "Café Noir", "Zeta, Inc"], rows),
    }
    numbers = pd.DataFrame(rng.normal(size=(rows, features)).round(4)).add_prefix("x")
    return pd.concat([pd.DataFrame(roles), numbers], axis=1)


def tables(cases):
    """rcrank also finds the roles, converts ids and times, and looks for leaks."""
    formats = {
        "csv": ({"index": False}, pd.read_csv),
        "parquet": ({}, pd.read_parquet),
        "json": ({"orient": "records", "lines": True}, partial(pd.read_json, lines=True)),
    }
    for rows, features in [*((rows, 20) for rows in sorted({n for _, n in cases})), (200, 20_000)]:
        frame = impressions(rows, features)
        for kind, (options, peer) in formats.items():
            if kind != "csv" and features > 20:
                continue
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"rows.{kind}")
                getattr(frame, f"to_{kind}")(path, **options)
                laps = race({"own": partial(rcrank.read, path), "peer": partial(peer, path)}, 5, 3)
            yield {
                "format": kind,
                "shape": f"{rows:,} x {features:,}",
                "rcrank": f"{spell(laps['own'], laps['peer'])}; {laps['own'].megabytes:.0f} MB",
                "pandas": f"{spell(laps['peer'])}; {laps['peer'].megabytes:.0f} MB",
            }
