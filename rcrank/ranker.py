"""CurriculumRanker: the scikit-learn face of training/ and model/."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from rcrank.data.queries import qid_from_sizes
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.errors import InputError, check_choice
from rcrank.evaluation.metrics import ndcg
from rcrank.files import PathLike
from rcrank.model.file import load_model, save_model
from rcrank.model.lightgbm_text import to_booster
from rcrank.model.model import Model
from rcrank.parameters import DEFAULTS, stored
from rcrank.progress import progress_bar
from rcrank.threads import thread_count
from rcrank.training import TDRO, Run, Settings, Trainer
from rcrank.training.run import resumable
from rcrank.training.training_set import row_weights


class CurriculumRanker(BaseEstimator):
    """LambdaMART whose first trees see content features only.

    Parameters
    ----------
    exposure : features that come from an item's history, by name or 0-based position.
        None takes those that a RankingData records.
    curriculum_depth : M, as a number of trees or a float share of them. 0 is plain LambdaMART.
        None is a quarter of the trees, or half with the gate.
    n_estimators, num_leaves, learning_rate, subsample, colsample_bytree, min_child_samples,
    max_bin, subsample_for_bin, random_state, n_jobs : as in LGBMRanker, except that `subsample`
        under 1 bags every round. The model does not depend on `n_jobs`. `max_bin=None` is 255,
        or as few as 63 for the content features of data with over 32 features.
    gradient_sampling : the share of rows that trees are grown on, drawn by the size of their
        gradients. 1 is all, as in LightGBM. "auto" is all under 100,000 rows, and from there
        a quarter, or 40,000 rows if that is more.
    cold_value : what an exposure feature holds with no history: a number, NaN, or a dict by
        feature. None takes what a RankingData records, or else 0.
    cold_when : the features (at their cold value), or a dict of feature values, that make a row
        cold for boosts and reports. None means every exposure feature.
    anchor : "trees" freezes stage 1. "gate" also lets rows with no history skip stage 2.
    gate_share : the share of their stage-1 score that rows with history carry through the gate.
    content_pace : a factor on stage 1's learning rate. None is 1, or 2 for the gate at its
        default depth, whose stage 1 then learns as much as all the trees of a content-only model.
    cold_boost : a constant added to the score of cold rows.
    cold_weight : a factor on the pairs that cold rows should win.
    exposure_dropout : the share of training rows whose history is erased.
    recency_half_life : halve a row's weight per this share of the training span of age.
    reweighting : None, or a `TDRO`.
    position_decay, propensity_clip : see `inverse_propensity`.
    early_stopping_rounds : end the last stage when NDCG@`eval_at` on the first validation set
        has not risen for this many rounds, and keep the best round.
    progress : show a progress bar.
    **lightgbm_parameters : passed to LightGBM, unless they would break the curriculum.

    Attributes
    ----------
    model_ : the trees, the features and the cold rules.
    curriculum_depth_, n_estimators_ : the trees in stage 1, and in all.
    evals_result_, best_iteration_ : NDCG of each validation set by round, and the best round.
    groups_, group_trace_ : TDRO's groups, and their weights, losses and shift scores by round.
    period_trace_ : the same for periods, where TDRO weighs them.
    """

    __metadata_request__fit: ClassVar = {"qid": True}
    __metadata_request__score: ClassVar = {"qid": True}

    def __init__(
        self,
        exposure: Any = None,
        curriculum_depth: int | float | None = None,
        *,
        n_estimators: int = 300,
        num_leaves: int = 31,
        learning_rate: float = 0.05,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        min_child_samples: int = 20,
        max_bin: int | None = None,
        gradient_sampling: float | str = "auto",
        subsample_for_bin: int = 50_000,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        cold_value: Any = None,
        cold_when: Any = None,
        anchor: str = "trees",
        gate_share: float = 0.0,
        content_pace: float | None = None,
        cold_boost: float = 0.0,
        cold_weight: float = 1.0,
        exposure_dropout: float = 0.0,
        recency_half_life: float | None = None,
        reweighting: Any = None,
        position_decay: float = 1.0,
        propensity_clip: float = 0.01,
        early_stopping_rounds: int | None = None,
        eval_at: int = 10,
        progress: bool = False,
        **lightgbm_parameters: Any,
    ) -> None:
        given = locals()
        vars(self).update({name: given[name] for name in DEFAULTS}, **lightgbm_parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        # LightGBM's parameters are attributes too, so `ranker.max_depth = 5` sets one.
        public = {name: value for name, value in vars(self).items() if name.strip("_") == name}
        return super().get_params(deep) | public

    def set_params(self, **params: Any) -> Self:
        vars(self).update({name: value for name, value in params.items() if "__" not in name})
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        qid: Any = None,
        group: Any = None,
        sample_weight: Any = None,
        item: Any = None,
        item_group: Any = None,
        time: Any = None,
        position: Any = None,
        propensity: Any = None,
        eval_set: Any = None,
        checkpoint: PathLike | None = None,
        client: Any = None,
    ) -> Self:
        """Train on features, labels and query ids (or `group` sizes), or on one RankingData.

        `sample_weight` multiplies the pairs that a row should win; so do inverse propensities,
        from `propensity` or else `position`. `item`, `item_group` and `time` serve TDRO.
        `eval_set` is a RankingData or an (X, y, qid) tuple, or a list of them. With a
        `checkpoint` folder, the same call goes on from where it was stopped. With a Dask
        `client`, X is a Dask frame and the per-row arguments name its columns.
        """
        columns = {"y": y, "qid": qid, "weight": sample_weight, "item": item, "time": time}
        columns |= {"position": position, "propensity": propensity}
        parameters = self.get_params(deep=False)
        if client is not None:
            from rcrank.cluster.fit import fit_on_cluster

            columns["item_group"] = item_group
            return self._fitted_to(
                *fit_on_cluster(parameters, client, X, columns, eval_set, checkpoint)
            )
        data = as_ranking_data(X, group, **columns)
        trainer = Trainer(data, parameters, item_group=item_group, cached=1)
        settings = trainer.settings()
        eval_sets = trainer.eval_sets(settings, eval_set)
        with (
            resumable(checkpoint, lambda: settings.key(trainer.key)) as (start, path),
            progress_bar("Training", settings.rounds - len(start), show=self.progress) as advance,
        ):
            run = trainer.train(settings, start, advance=advance, path=path, eval_sets=eval_sets)
        return self._fitted_to(
            trainer.model(settings, run), trainer.details(settings, run, eval_sets)
        )

    def predict(self, X: Any, stage: str = "full") -> Floats:
        """A score per row, in the caller's order. `stage="content"` uses stage 1 alone."""
        model = self._fitted()
        check_choice("stage", stage, ("full", "content"))
        matrix = model.schema.encode(X.X if isinstance(X, RankingData) else X)
        return model.score(matrix, stage=stage, threads=thread_count(self.n_jobs))

    def score(self, X: Any, y: Any = None, *, qid: Any = None, sample_weight: Any = None) -> float:
        """Mean NDCG@`eval_at`. `sample_weight` multiplies each row's gain."""
        if qid is None and not isinstance(X, RankingData):
            raise InputError(
                "score needs query ids: pass qid=. In GridSearchCV or a Pipeline, first call "
                "sklearn.set_config(enable_metadata_routing=True), so that qid gets here."
            )
        data = as_ranking_data(X, y=y, qid=qid)
        scores = self.predict(data)
        weights = row_weights(replace(data, weight=sample_weight), vars(self), len(scores))
        return float(ndcg(data.y, scores, data.qid, k=self.eval_at, weights=weights))

    def to_lightgbm(self) -> lightgbm.Booster:
        """One stock Booster with the same scores."""
        return to_booster(self._fitted())

    def export(
        self, path: PathLike, format: str = "lightgbm", sample: Any = None, shift: float = 0.0
    ) -> Any:
        """Write the model for another engine, and report its size.

        Given `sample` features, the report counts the rows whose score float32 would change.
        """
        from rcrank.model.export import export

        return export(self._fitted(), format, path, getattr(sample, "X", sample), shift=shift)

    def save(self, path: PathLike) -> None:
        """Write one versioned JSON file, which `rcrank.load` reads."""
        save_model(self._fitted(), self._details, path)

    def _fitted_to(self, model: Model, details: dict[str, Any]) -> Self:
        details["settings"] = stored(self.get_params(deep=False))
        return self._become(replace(model, cold_boost=float(self.cold_boost)), details)

    def _become(self, model: Model, details: dict[str, Any]) -> Self:
        self.model_, self._details = model, details
        names = model.schema.names
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.curriculum_depth_ = len(model.content)
        self.n_estimators_ = len(model.content) + len(model.history)
        self.best_iteration_ = details.get("best_iteration")
        self.evals_result_ = {f"valid_{i}": h for i, h in enumerate(details.get("validation", []))}
        items = details.get("training_items")
        self.training_items_ = None if items is None else pd.Series(items).to_numpy()
        self.groups_, self.group_trace_, self.period_trace_ = (
            pd.DataFrame(details[name]) if details.get(name) else None
            for name in ("groups", "group_trace", "period_trace")
        )
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's total split gain."""
        model, gains = self._fitted(), np.zeros(self.n_features_in_)
        for tree in (*model.content, *model.history):
            np.add.at(gains, tree.split_feature, tree.split_gain)
        return gains

    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            check_is_fitted(self, "model_")
        return self.model_


def load(path: PathLike) -> CurriculumRanker:
    """Read a file that `CurriculumRanker.save` wrote. Loading runs no code."""
    model, details = load_model(path)
    try:
        settings = dict(details.get("settings", {}))
        if settings.get("reweighting"):
            settings["reweighting"] = TDRO(**settings["reweighting"]["tdro"])
        return CurriculumRanker(**settings)._become(model, details)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its settings are damaged ({error}). Save it again.") from None


def fitted_ranker(
    trainer: Trainer, settings: Settings, run: Run, cold_boost: float = 0.0
) -> CurriculumRanker:
    """The ranker that `fit` would give, from a finished run."""
    ranker = CurriculumRanker(**settings.parameters | {"cold_boost": cold_boost})
    return ranker._fitted_to(trainer.model(settings, run), trainer.details(settings, run))


def as_ranking_data(X: Any, group: Any = None, **columns: Any) -> RankingData:
    """One record of what was passed, not yet checked. Given columns replace a RankingData's."""
    given = {name: values for name, values in columns.items() if values is not None}
    if group is not None:
        if "qid" in given:
            raise InputError("Both qid and group were given. Pass one of them.")
        given["qid"] = qid_from_sizes(
            group, len(X) if isinstance(X, RankingData) else np.shape(X)[0]
        )
    if isinstance(X, RankingData):
        return replace(X, **given)
    if "y" not in given:
        raise InputError("Labels are missing. Pass y with one relevance grade per row.")
    return RankingData(X, qid=given.pop("qid", None), **given)
