"""Time every feature beside its peer, and print the tables of docs/benchmarks.md.

All of it takes about two hours on two cores. Name sections, shapes or sizes to run fewer.
"""

import argparse
from itertools import product

import lightgbm  # noqa: F401 - Before rcrank, which would change how its threads wait.
from auditing import auditing
from commands import commands
from fitting import fit, fit_ours, methods, others, tdro
from impressions import impression_files, impressions
from reading import tables
from recommending import lightfm, recommender
from ridge import ridge
from scale import fold
from scoring import explain, ndcg, predict, read
from shapes import SHAPES, make
from studies import compare, depth

import rcrank

SECTIONS = {
    section.__name__: section
    for section in (
        *(fit, others, tdro, methods, predict, explain, ndcg, auditing, read, tables, depth),
        *(compare, lightfm, recommender, impressions, commands, ridge, fold, impression_files),
    )
}
# The widest shape at the largest size is 3.4 GB a copy, and is run only when asked for by name.
_MOST_VALUES = 500_000_000


def warm_up():
    """Load the compiled kernels, which happens once in a process."""
    data = make("mslr", 3000)
    ranker = fit_ours(data, n_estimators=10, reweighting=rcrank.TDRO())
    ranker.predict(make("mslr", 100_000).X)
    rcrank.sweep(ranker, data, data, [0, 5], progress=False)


def print_rows(rows):
    """As Markdown, each as soon as it is measured."""
    columns = []
    for row in rows:
        if not columns:
            columns = list(row)
            print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        print(f"| {' | '.join(str(row.get(name, '')) for name in columns)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES)
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 120_000, 1_200_000])
    options = parser.parse_args()
    cases = [
        (shape, rows)
        for shape, rows in product(options.shapes or SHAPES, options.rows)
        if options.shapes or SHAPES[shape].features * rows <= _MOST_VALUES
    ]
    warm_up()
    for name in options.sections:
        print(f"\n## {name}\n{SECTIONS[name].__doc__}\n")
        print_rows(SECTIONS[name](cases))
