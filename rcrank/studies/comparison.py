"""Which model to ship, within a budget of overall loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rcrank.errors import InputError, check_choice, check_number
from rcrank.evaluation.any_model import AnyModel, as_predictor
from rcrank.evaluation.diagnostics import Diagnostics, diagnose
from rcrank.evaluation.scored import segments
from rcrank.evaluation.views import VIEWS
from rcrank.files import PathLike
from rcrank.parameters import PLAIN, stored
from rcrank.progress import progress_bar
from rcrank.ranker import CurriculumRanker
from rcrank.report.comparison import findings, write_comparison_report
from rcrank.report.comparison_figures import comparison_figures
from rcrank.studies import choice
from rcrank.studies.baseline import baseline_scores, columns_to_read, splittable
from rcrank.studies.candidates import candidates
from rcrank.studies.choice import Chooser
from rcrank.studies.final import FinalTest, Line, by_segment, table_lines
from rcrank.studies.fits import Fits
from rcrank.studies.frontier import BoostSearch
from rcrank.studies.imputation import imputed_scores
from rcrank.studies.inputs import (
    Data,
    EvalSet,
    Source,
    joined,
    loaded,
    measured_facts,
    parameters_of,
    source_facts,
    splits_of,
)
from rcrank.studies.runner import Runner, trees_to_grow
from rcrank.studies.store import study_store
from rcrank.studies.study import Study, manifest
from rcrank.training import Trainer, fingerprint

if TYPE_CHECKING:
    from distributed import Client


@dataclass(eq=False, repr=False)
class Comparison(Study):
    """What `compare` found.

    Attributes
    ----------
    best : the chosen ranker, exactly as it was measured. It has seen the training part only.
    refit : the same choice trained on all the data, which is the one to serve.
    verdict : the chosen row of `methods`, with the `outcome`.
    methods : each method's best setting, chosen on validation data and measured on test data.
    frontiers : every model and boost on validation data.
    segments : the choice's gain and loss for each value of `by`, if that was given.
    summary, per_query : the rows of `methods` in every view and metric, and for each query.
    """

    per_query: pd.DataFrame
    best: CurriculumRanker
    refit: CurriculumRanker
    verdict: dict[str, Any]
    methods: pd.DataFrame
    frontiers: pd.DataFrame
    segments: pd.DataFrame | None
    diagnostics: Diagnostics
    facts: dict[str, Any]

    def sentences(self) -> list[str]:
        return findings(self.verdict, self.facts)

    def plot(self) -> dict[str, Figure]:
        return comparison_figures(self.frontiers, self.methods, self.verdict, self.facts)

    def _write(self, folder: Path) -> None:
        self.best.save(folder / "model.json")
        self.refit.save(folder / "refit.json")
        write_comparison_report(folder, self)


def compare(
    ranker: CurriculumRanker,
    data: Source,
    budget: float = 0.01,
    *,
    test: Data | None = None,
    view: str = "mixed",
    methods: Sequence[str] | None = None,
    baseline: AnyModel | None = None,
    by: str | None = None,
    seeds: int = 5,
    finalists: int = 2,
    out: PathLike | None = None,
    overwrite: bool = False,
    client: "Client | None" = None,
    progress: bool = True,
    title: str = "",
    titles: bool = True,
) -> Comparison:
    """Find the model that treats new items best, within a budget of overall NDCG@10.

    The choice is made on validation data, and then measured once on test data.

    Parameters
    ----------
    ranker : CurriculumRanker
        Gives the exposure features, the cold rule and the tree settings. The depth, anchor, boost
        and reweighting are searched.
    data : RankingData, splits, path or frame
        Anything that `read` takes, or what `read` or `read_splits` returned.
    budget : float
        The share of overall NDCG@10 that may be lost. 0.01 is 1%.
    test : RankingData, path or frame, optional
        Test data. Without it, a fifth of `data` is held out.
    view : str
        What to raise: mixed, cold, hidden, warm or overall.
    methods : list of str, optional
        The methods to try beside plain LambdaMART. By default, all that the data allows.
    baseline : model, optional
        The model in production: an rcrank, LightGBM or XGBoost model or file, a function of X, or
        an array or column of scores. The budget, gains and losses are then set against it.
    by : str, optional
        A column. The choice's gain and loss are reported for each of its values.
    seeds : int
        How often the finalists are trained again, to measure training noise. With 1 they are
        not, and intervals cover the choice of queries only.
    finalists : int
        How many of the best methods are trained again, and so can be chosen.
    out : path, optional
        A folder for the results. A stopped run goes on from it.
    overwrite : bool
        Replace the results of another study in `out`.
    client : distributed.Client, optional
        A Dask cluster to train on.
    progress : bool
        Show a progress bar.
    title : str
        The data's name in the report.
    titles : bool
        False leaves the titles out of the figure files, as a paper needs.

    Returns
    -------
    Comparison
        Print it for the verdict. `.best` is the measured model, and `.refit` the one to serve.

    Examples
    --------
    >>> import rcrank
    >>> ranker = rcrank.CurriculumRanker(n_estimators=10, num_leaves=4)
    >>> study = compare(ranker, rcrank.simulate(500), methods=["gate"], progress=False)
    >>> "gate" in set(study.methods["method"])
    True
    """
    check_number("budget (0.01 is 1%)", budget, 0, 0.5)
    check_choice("view", view, VIEWS)
    check_number("seeds", seeds, 1, 1000, whole=True)
    check_number("finalists", finalists, 1, whole=True)
    own = parameters_of(ranker)
    seed = own["random_state"]
    production = None if baseline is None else as_predictor(baseline, own["n_jobs"])
    data, test = loaded(data, test, **columns_to_read(production, by))
    production, data = splittable(production, data, test)
    ((train, valid, held),) = splits_of(data, test, None, seed, validation=True)
    assert valid is not None
    trainer = Trainer(train, own | PLAIN)
    rows, plain = trainer.rows, trainer.settings()
    tried = candidates(trainer, own["reweighting"], methods)
    choosing, testing = (EvalSet(d, trainer, ["ndcg@10"], ["overall", view]) for d in (valid, held))
    measuring = EvalSet(held, trainer)
    if not (choosing.evaluator.y.any() and testing.evaluator.y.any()):
        raise InputError("The validation or test data has no relevant row. Check its labels.")
    no_cold = view in ("cold", "mixed") and choosing.cold.why_none
    tried = tried[:1] if no_cold else tried
    boostable = bool(rows.cold.features) and view == "mixed"
    base_valid, base_test = (
        baseline_scores(production, one, rows, view) if production else None
        for one in (valid, held)
    )
    parts = {} if by is None else segments(held, by)
    chooser = Chooser(BoostSearch(choosing, boostable), budget, base_valid)
    search = BoostSearch(testing, boostable)
    # These differ for every seed of the ranker, so that two comparisons share no repeat.
    repeats = np.random.default_rng(seed).integers(2**31, size=seeds * (seeds > 1)).tolist()
    hashes = {
        "training_and_validation": fingerprint(trainer.key, choosing.key),
        "test": testing.key,
    }
    identity = plain.key(fingerprint("compare", trainer.key, measuring.key))
    work = trees_to_grow([trainer.settings(**one.changes) for one in tried])
    work += plain.rounds * (1 + len(repeats) * min(len(tried), 1 + finalists))

    with study_store(out, identity, overwrite) as store:
        with progress_bar("Comparing", work, show=progress) as advance:
            runner = Runner(store, plain.threads, client, advance)
            fits = Fits(runner, trainer, tried, choosing, measuring)
            scores = fits.first()
            first = chooser.entries(scores)
            leaders = choice.leaders(first, tried)
            final = [0, *leaders[:finalists]]
            on_valid, on_test = fits.repeat(train, final, repeats)
            again = [chooser.entries(one) for one in on_valid]
            for number in final[1:] if again else ():
                others = [one[number] for one in again]
                first[number] = chooser.without_luck(first[number], scores[number], others)

            found = min(one.evaluator.counts()["queries"].iloc[1] for one in (choosing, testing))
            enough = found >= choice.ENOUGH_QUERIES
            chosen = chooser.choose([first, *again]) if enough else None
            number, boost = (0, 0.0) if chosen is None else (chosen, first[chosen].boost)
            refit = fits.refit(joined([train, valid, held]), held, number, boost)

        best = fits.ranker(number, boost)
        tested = [{n: fits.test_scores(n) for n in (0, *leaders)}, *on_test]
        lines = table_lines(tried, [first, *again], tested, measuring, chosen, base_test)
        if imputed := not no_cold and imputed_scores(rows, fits.ranker(0).model_, measuring.matrix):
            lines.append(Line("imputation", [imputed], "reference only"))
        final_test = FinalTest(measuring, search, lines)
        (summary, per_query), by_method = final_test.summary(), final_test.methods()
        verdict = by_method[by_method["chosen"]].iloc[0].to_dict()
        verdict |= {
            "outcome": "no cold rows" if no_cold else _outcome(verdict, enough),
            "budget": budget,
            "view": view,
            "queries_found": int(found),
            "queries_needed": choice.queries_needed(first),
            "detectable_lead": choice.DETECTABLE_LEAD,
        }
        facts = source_facts(train, rows, plain.rounds, title)
        facts |= measured_facts([(measuring.evaluator, measuring.cold)])
        facts |= {"models": len(tried), "seeds": seeds, "why_none_cold": no_cold, "by": by}
        facts |= {
            "validation_queries": len(choosing.evaluator.queries),
            "baseline": bool(production),
        }
        about = {"study": "compare", "budget": budget, "view": view, "seeds": [seed, *repeats]}
        study = Comparison(
            summary,
            manifest(identity=identity, **about, data=hashes, settings=stored(parameters_of(best))),
            per_query,
            best,
            refit,
            verdict,
            by_method,
            choice.frontier_table(first, tried),
            by_segment(lines, parts, held, trainer, view) if parts else None,
            diagnose(best, held),
            facts,
        )
        if out is not None:
            study.save(out, overwrite=True, titles=titles)
    return study


def _outcome(chosen: dict[Any, Any], enough: bool) -> str:
    if not enough:
        return "too few queries"
    if chosen["method"] in ("baseline", "plain", "plain+boost"):
        return str(chosen["method"])
    return "win" if chosen["edge"] > 0 and chosen["edge_p_holm"] < 0.05 else "unconfirmed"
