"""The training that `compare` does: every candidate once, the finalists again, and a refit."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq

from rcrank.data.ranking_data import RankingData
from rcrank.metrics import ndcg
from rcrank.model.model import Model
from rcrank.ranker import CurriculumRanker, fitted_ranker
from rcrank.studies.candidates import Candidate
from rcrank.studies.inputs import EvalSet
from rcrank.studies.runner import Batch, Runner
from rcrank.studies.seeds import sampled_rows
from rcrank.studies.store import Measures
from rcrank.training import Settings, Trainer, fingerprint

# Scores by candidate number.
Scores = dict[int, Measures]


class Fits:
    """Trains `tried`, and scores them on the held-out sets `valid` and `test`."""

    def __init__(
        self,
        runner: Runner,
        trainer: Trainer,
        tried: Sequence[Candidate],
        valid: EvalSet,
        test: EvalSet,
    ) -> None:
        self._runner, self._trainer, self._tried = runner, trainer, tried
        self._valid, self._test = valid, test
        self._parameters = trainer.settings().parameters
        settings = [trainer.settings(**one.changes) for one in tried]
        self._first = _batch(trainer, settings, {"valid": valid})

    def first(self) -> Scores:
        """Train every candidate on all the training data, and score it on validation data."""
        self._runner.run(lambda: [self._first])
        return self._scores(self._first, range(len(self._tried)), "valid")

    def test_scores(self, number: int) -> Measures:
        return self._test.scores(self.ranker(number).model_, self._trainer.settings().threads)

    def ranker(self, number: int, boost: float = 0.0) -> CurriculumRanker:
        return self._ranker(self._first, number, boost)

    def repeat(
        self, train: RankingData, numbers: Sequence[int], seeds: Sequence[int]
    ) -> tuple[list[Scores], list[Scores]]:
        """Train these candidates with each seed, on that seed's sample of the training queries.

        Returns their validation scores and their test scores, by seed.
        """
        done: dict[int, Batch] = {}

        def batches() -> Iterator[Batch]:
            for seed in seeds:
                sample, own = train.take(sampled_rows(train, seed)), {"random_state": seed}
                trainer = Trainer(sample, self._parameters | own, schema=self._trainer.rows.schema)
                settings = [trainer.settings(**self._tried[n].changes) for n in numbers]
                batch = _batch(trainer, settings, {"valid": self._valid, "test": self._test})
                done[seed] = batch._replace(trainer=self._trainer)  # Lets the sample be freed.
                yield batch

        self._runner.run(batches)
        valid, test = (
            [self._scores(done[seed], numbers, part) for seed in seeds]
            for part in ("valid", "test")
        )
        return valid, test

    def refit(
        self, everything: RankingData, latest: RankingData, number: int, boost: float
    ) -> CurriculumRanker:
        """A candidate trained on `everything`, with the boost that suits the new model.

        Its scores have another scale, and no held-out rows are left. So the boost is set to give
        cold rows as much of the top ten of the `latest` lists as the measured model gave them.
        """
        trainer = Trainer(everything, self._parameters)
        batch = _batch(trainer, [trainer.settings(**self._tried[number].changes)], {})
        self._runner.run(lambda: [batch], one_model=True)
        if boost:
            cold, scores = self._test.cold.rows, self._ranker(batch, 0, 0.0).predict(latest)
            shown = partial(ndcg, cold * 1.0, qid=latest.qid)
            wanted, reach = shown(self.ranker(number, boost).predict(latest)), np.ptp(scores) + 1

            def surplus(trial: float) -> Any:
                return shown(scores + trial * cold) - wanted

            if surplus(-reach) < 0 < surplus(reach):
                boost = brentq(surplus, -reach, reach, xtol=1e-3 * np.std(scores) + 1e-12)
        return self._ranker(batch, 0, boost)

    def _ranker(self, batch: Batch, place: int, boost: float) -> CurriculumRanker:
        settings = batch.candidates[place]
        run = batch.trainer.train(settings, self._runner.store.run(settings.key(batch.key)))
        return fitted_ranker(batch.trainer, settings, run, cold_boost=boost)

    def _scores(self, batch: Batch, numbers: Sequence[int], part: str) -> Scores:
        kept = (self._runner.store.measures(one.key(batch.key)) or {} for one in batch.candidates)
        return {
            number: {name.split()[1]: v for name, v in own.items() if name.startswith(part)}
            for number, own in zip(numbers, kept, strict=True)
        }


def _batch(trainer: Trainer, settings: list[Settings], sets: Mapping[str, EvalSet]) -> Batch:
    key = fingerprint(trainer.key, [one.key for one in sets.values()])
    return Batch(trainer, settings, partial(_measure, sets), key)


def _measure(sets: Mapping[str, EvalSet], model: Model, threads: int) -> Measures:
    return {
        f"{part} {name}": scores
        for part, held in sets.items()
        for name, scores in held.scores(model, threads).items()
        if name != "content"
    }
