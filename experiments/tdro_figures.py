"""The TDRO paper's figures: how item features shift over time, and sensitivity to K, E, λ and p.

Usage: python experiments/tdro_figures.py OUT_FOLDER [--movies MOVIETWEETINGS_FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from drift import fit, simulated
from scipy import stats

import rcrank
from rcrank.report.style import MUTED, band, new_figure, write_figure

PERIODS = 10
VARIED = {
    "n_groups": ("K, groups", (1, 3, 5, 10)),
    "n_periods": ("E, periods", (2, 5, 10, 20)),
    "shift_strength": ("λ, share of the shifting factor", (0, 0.3, 0.6, 0.9, 1)),
    "steepness": ("p, steepness", (0, 0.3, 1, 3)),
}


def shift_figure(folder):
    """The genres of the movies that were rated in each period, against shuffled times."""

    def table(name, *columns):
        return pd.read_csv(folder / name, sep="::", engine="python", names=columns, quoting=3)

    ratings = table("ratings.dat", "user", "movie", "rating", "time")
    genres = table("movies.dat", "movie", "title", "genres").set_index("movie")["genres"]
    features = genres.str.get_dummies("|").loc[ratings["movie"]]
    period = pd.qcut(ratings["time"], PERIODS, labels=False).to_numpy() + 1
    shares = features.groupby(period).mean()
    shuffled = features.groupby(np.random.default_rng(0).permutation(period)).mean()

    figure, (left, right) = new_figure(
        1, 2, title="What is rated on MovieTweetings shifts over time"
    )
    for genre in shares.std().nlargest(4).index:
        left.plot(100 * shares[genre], marker="o", markersize=3, label=genre)
    left.set(ylabel="share of ratings, %", ylim=(0, 55))
    for means, label, colour in ((shares, "real times", None), (shuffled, "shuffled times", MUTED)):
        distance = np.linalg.norm(means - means.iloc[-1], axis=1)[:-1]
        right.plot(means.index[:-1], distance, marker="o", markersize=3, label=label, color=colour)
    right.set(ylabel="distance from the last period's genres", ylim=(0, None))
    for axes, place in ((left, "lower center"), (right, "center left")):
        axes.set(xlabel="period (a tenth of the ratings each)", xticks=shares.index)
        axes.legend(frameon=False, fontsize=9, loc=place, ncols=2 if axes is left else 1)
    return figure


def sensitivity_figure(seeds):
    """Change one setting at a time from the defaults, and measure on the validation period."""
    title = "TDRO's settings, one at a time (95% intervals over worlds; dotted is the default)"
    figure, panels = new_figure(1, 4, title=title, size=(11, 3.4), simulated=True, sharey=True)
    for drift in (2, 0):
        gains = {name: [] for name in VARIED}
        for seed in range(seeds):
            train = simulated("graded", drift, seed, 1500, 0, 0.8, 0)
            valid = simulated("graded", drift, seed, 1500, 0.8, 0.9, 1)
            plain = fit(train, {}, seed).score(valid)
            for name, (_, values) in VARIED.items():
                tdros = [{"reweighting": rcrank.TDRO(**{name: value})} for value in values]
                gains[name].append(
                    [100 * (fit(train, t, seed).score(valid) / plain - 1) for t in tdros]
                )
        for axes, (name, (label, values)) in zip(panels, VARIED.items(), strict=True):
            mean = np.mean(gains[name], axis=0)
            margin = stats.t.ppf(0.975, seeds - 1) * stats.sem(gains[name])
            words = "tastes turn" if drift else "no drift"
            band(axes, values, mean, mean - margin, mean + margin, label=words)
            axes.axvline(getattr(rcrank.TDRO, name), color=MUTED, linestyle=":", linewidth=1)
            axes.set(xlabel=label, xticks=values)
    panels[0].set_ylabel("NDCG@10 over plain, %")
    panels[0].legend(frameon=False, fontsize=9, loc="center right")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--movies", type=Path, help="holds ratings.dat and movies.dat")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if options.movies:
        write_figure(shift_figure(options.movies), options.out / "tdro-shift.png")
    write_figure(sensitivity_figure(options.seeds), options.out / "tdro-sensitivity.png")
