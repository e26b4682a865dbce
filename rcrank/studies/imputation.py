"""Prior imputation: a second model guesses the history of rows that have none."""

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import QuantileTransformer

from rcrank.model.model import Model
from rcrank.studies.store import Measures
from rcrank.training import TrainingSet

_LEAST_ROWS, _MOST_ROWS = 20, 10_000


def imputed_scores(train: TrainingSet, model: Model, matrix: np.ndarray) -> Measures | None:
    """`model`'s scores with missing histories guessed; None with too little to guess from."""
    rule = train.no_history
    warm = np.count_nonzero(~rule.holds(train.matrix))
    if not (rule.features and train.content_columns and warm >= _LEAST_ROWS):
        return None
    hidden = matrix.copy()
    rule.impose(hidden)
    blind = model.score(Imputer(train, seed=0).fill(hidden))
    return {"full": np.where(rule.holds(matrix), blind, model.score(matrix)), "hidden": blind}


class Imputer:
    """Predicts exposure features from content features, as learned on rows with a history."""

    def __init__(self, train: TrainingSet, seed: int) -> None:
        self._rule, self._content = train.no_history, train.content_columns
        self._exposure = list(train.no_history.features)
        warm = np.flatnonzero(~self._rule.holds(train.matrix))
        rows = train.matrix[np.random.default_rng(seed).permutation(warm)[:_MOST_ROWS]]
        rows = _finite(rows)
        history = SimpleImputer(strategy="median", keep_empty_features=True)
        forest = ExtraTreesRegressor(20, min_samples_leaf=20, max_features=0.3, random_state=0)
        # On ranks, so that one heavy-tailed count does not decide every split.
        ranks = QuantileTransformer(n_quantiles=min(200, len(rows)), random_state=0)
        self._model = TransformedTargetRegressor(forest, transformer=ranks, check_inverse=False)
        targets = history.fit_transform(rows[:, self._exposure])
        self._model.fit(
            rows[:, self._content], targets.squeeze(1) if len(self._exposure) == 1 else targets
        )

    def fill(self, matrix: np.ndarray) -> np.ndarray:
        """A copy of `matrix` with a guessed history wherever it has none."""
        filled, cold = matrix.copy(), np.flatnonzero(self._rule.holds(matrix))
        if len(cold):
            guesses = self._model.predict(_finite(matrix[cold][:, self._content]))
            filled[cold[:, None], self._exposure] = guesses.reshape(len(cold), -1)
        return filled


def _finite(matrix: np.ndarray) -> np.ndarray:
    return matrix.clip(-1e30, 1e30)
