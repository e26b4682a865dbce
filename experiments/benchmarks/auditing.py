"""Evaluating and auditing a stock LightGBM model on a click log.

Run it alone with `python experiments/benchmarks/auditing.py --rows 20000 1000000`.
"""

import argparse
from dataclasses import replace
from functools import partial

import lightgbm
from race import race, spell

import rcrank
from rcrank.data.propensity import position_bias
from rcrank.studies.audit import audit

LIST = 20


def auditing(cases):
    """Simulated clicks and 100 trees. No peer does these jobs; LightGBM's predict gives a scale."""
    train = rcrank.simulate(2000, labels="clicks")
    model = lightgbm.LGBMRanker(verbose=-1).fit(train.X, train.y, group=[LIST] * 2000)
    audit(model, train)  # Loads the compiled kernels.
    for rows in sorted({rows for _, rows in cases}):
        log = replace(rcrank.simulate(rows // LIST, labels="clicks", draw=1), propensity=None)
        work = {
            "LightGBM's predict": partial(model.predict, log.X),
            "position_bias": partial(position_bias, log),
            "evaluate": partial(rcrank.evaluate, model, log),
            "with intervals": partial(rcrank.evaluate, model, log, intervals=True),
            "audit": partial(audit, model, log),
        }
        laps = race(work, enough_seconds=15)
        memory = {"audit's memory": f"{laps['audit'].megabytes:,.0f} MB"}
        yield {"rows": f"{rows:,}"} | {name: spell(lap) for name, lap in laps.items()} | memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[20_000, 1_000_000])
    for row in auditing([("", rows) for rows in parser.parse_args().rows]):
        print(row)
