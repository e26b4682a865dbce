"""CurriculumRanker: the scikit-learn face of training/ and model/."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from rcrank.data.propensity import PositionBias
from rcrank.data.queries import qid_from_sizes
from rcrank.data.ranking_data import Floats, RankingData
from rcrank.data.reading import Reading
from rcrank.errors import InputError, TrainingWarning, check_choice
from rcrank.files import PathLike
from rcrank.metrics import ndcg
from rcrank.model.file import load_model, save_model
from rcrank.model.lightgbm_text import to_booster
from rcrank.model.model import Model
from rcrank.model.shap import contributions
from rcrank.parameters import DEFAULTS, PARAMETERS, documented, stored
from rcrank.progress import progress_bar
from rcrank.threads import thread_count
from rcrank.training import TDRO, Run, Settings, Trainer
from rcrank.training.run import resumable
from rcrank.training.training_set import row_weights

if TYPE_CHECKING:
    from distributed import Client

    from rcrank.model.export import ExportReport


# A pandas, Polars or Arrow table, an array or a sparse matrix; with a client, a Dask frame.
type Table = RankingData | pd.DataFrame | ArrayLike
# One value for each row; with a client, a column's name.
type PerRow = ArrayLike | None
type EvalData = RankingData | tuple[Table, ArrayLike, ArrayLike]
type Features = str | int | Iterable[str | int]
type Value = float | str | None
type InitModel = "lightgbm.Booster | lightgbm.LGBMModel | CurriculumRanker | PathLike | None"


@documented(PARAMETERS)
class CurriculumRanker(BaseEstimator):
    """LambdaMART whose first trees see content features only.

    Parameters
    ----------
    {parameters}
    **lightgbm_parameters
        Passed to LightGBM, unless they would break the curriculum.

    Attributes
    ----------
    model_ : Model
        The trees, the features and the cold rules.
    curriculum_depth_, n_estimators_ : int
        The trees in stage 1, and in both stages.
    evals_result_, best_iteration_ : dict, int
        The NDCG of each validation set by round, and the best round.
    position_bias_, reading_ : PositionBias, Reading
        The position bias that training undid, and how its data was read. Either may be None.
    groups_, group_trace_, period_trace_ : DataFrame
        TDRO's groups, and the weights, losses and shift scores of groups and periods by round.

    Examples
    --------
    >>> import rcrank
    >>> data = rcrank.simulate(100)
    >>> ranker = rcrank.CurriculumRanker(curriculum_depth=0.25, n_estimators=20).fit(data)
    >>> ranker.curriculum_depth_
    5
    """

    __metadata_request__fit: ClassVar = {"qid": True}
    __metadata_request__score: ClassVar = {"qid": True}

    def __init__(
        self,
        exposure: Features | None = None,
        curriculum_depth: int | float | None = None,
        *,
        n_estimators: int = 300,
        num_leaves: int = 31,
        learning_rate: float = 0.05,
        subsample: float = 1.0,
        colsample_bytree: float | None = None,
        min_child_samples: int = 20,
        max_bin: int | None = None,
        gradient_sampling: float | str = "auto",
        subsample_for_bin: int = 50_000,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        cold_value: Value | Mapping[Any, Value] = None,
        cold_when: Features | Mapping[Any, Value] | None = None,
        anchor: str = "trees",
        anchor_strength: float = 0.0,
        gate_share: float = 0.0,
        content_pace: float | None = None,
        cold_boost: float = 0.0,
        cold_weight: float = 1.0,
        exposure_dropout: float = 0.0,
        recency_half_life: float | None = None,
        reweighting: TDRO | None = None,
        position_decay: float | None = None,
        propensity_clip: float = 0.01,
        early_stopping_rounds: int | None = None,
        eval_at: int = 10,
        progress: bool = False,
        **lightgbm_parameters: Any,
    ) -> None:
        given = locals()
        self.__dict__.update({name: given[name] for name in DEFAULTS}, **lightgbm_parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        # LightGBM's parameters are attributes too, so `ranker.max_depth = 5` sets one.
        public = {name: value for name, value in vars(self).items() if name.strip("_") == name}
        return super().get_params(deep) | public

    def set_params(self, **params: Any) -> Self:
        self.__dict__.update({name: value for name, value in params.items() if "__" not in name})
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Table,
        y: PerRow = None,
        *,
        qid: PerRow = None,
        group: ArrayLike | None = None,
        sample_weight: PerRow = None,
        item: PerRow = None,
        item_group: PerRow = None,
        time: PerRow = None,
        position: PerRow = None,
        propensity: PerRow = None,
        content_rows: PerRow = None,
        eval_set: EvalData | list[EvalData] | None = None,
        init_model: InitModel = None,
        checkpoint: PathLike | None = None,
        client: "Client | None" = None,
    ) -> Self:
        """Train on features, labels and query ids, or on one RankingData.

        Parameters
        ----------
        X : RankingData, frame, array or sparse matrix
            A row for each candidate. The per-row arguments replace a RankingData's own.
        y, qid : array
            Each row's relevance grade, and its query id of any type.
        group : array, optional
            The sizes of consecutive queries, in place of `qid`.
        sample_weight : array, optional
            A factor on the pairs that each row should win.
        item, item_group, time : array, optional
            Each row's item, your own group for it, and its time. TDRO and recency use them.
        position, propensity : array, optional
            Where a row was shown, or the chance that it was looked at, to undo position bias.
        content_rows : array of bool, optional
            The only rows that stage 1 learns from, such as those that history did not retrieve.
        eval_set : RankingData, (X, y, qid), or a list of them, optional
            Validation data, measured after each round.
        init_model : LightGBM or rcrank model, or its file, optional
            A model to go on from. Its trees are kept, and the new ones are added to them.
        checkpoint : path, optional
            A folder for progress. After a stop, the same call goes on from there.
        client : distributed.Client, optional
            Train on a Dask cluster. X is then a Dask frame, and per-row arguments name its columns.

        Returns
        -------
        CurriculumRanker
            This ranker, fitted.
        """
        columns = {"y": y, "qid": qid, "weight": sample_weight, "item": item, "time": time}
        columns |= {"position": position, "propensity": propensity, "content_rows": content_rows}
        parameters = self.get_params(deep=False)
        if checkpoint is not None and not isinstance(self.random_state, Integral):
            raise InputError(
                "A checkpoint goes on with the same seed. Set random_state to a number."
            )
        if client is not None:
            from rcrank.cluster.fit import fit_on_cluster

            columns["item_group"] = item_group
            return self._fitted_to(
                *fit_on_cluster(parameters, client, X, columns, eval_set, init_model, checkpoint)
            )
        data = as_ranking_data(X, group, **columns)
        trainer = Trainer(data, parameters, item_group=item_group, init_model=init_model, cached=1)
        settings = trainer.settings()
        eval_sets = trainer.eval_sets(settings, eval_set)
        trainer.check_cold(settings)
        with (
            resumable(checkpoint, lambda: settings.key(trainer.key)) as (start, path),
            progress_bar("Training", settings.rounds - len(start), show=self.progress) as advance,
        ):
            run = trainer.train(settings, start, advance=advance, path=path, eval_sets=eval_sets)
        return self._fitted_to(
            trainer.model(settings, run), trainer.details(settings, run, eval_sets)
        )

    def predict(self, X: Table, stage: str = "full") -> Floats:
        """Score rows. A frame's columns are matched by name.

        Parameters
        ----------
        X : RankingData, frame, array or sparse matrix
        stage : "full" or "content"
            "content" uses the trees of stage 1 alone.

        Returns
        -------
        ndarray
            A score for each row, in the caller's order. Higher ranks first.
        """
        return self._fitted().score(self._encoded(X), stage, thread_count(self.n_jobs))

    def explain(self, X: Table, by: str = "feature") -> pd.DataFrame:
        """Split each row's score into what its features contribute (their SHAP values).

        Parameters
        ----------
        X : RankingData, frame, array or sparse matrix
        by : "feature" or "kind"
            "kind" adds the features up into the two columns `content` and `exposure`.

        Returns
        -------
        DataFrame
            Its rows add up to the scores. The last column, `(baseline)`, is the mean score.

        Examples
        --------
        >>> import rcrank
        >>> data = rcrank.simulate(100)
        >>> list(rcrank.CurriculumRanker(n_estimators=8).fit(data).explain(data, by="kind"))
        ['content', 'exposure', '(baseline)']
        """
        check_choice("by", by, ("feature", "kind"))
        model = self._fitted()
        names, values = (
            model.schema.names,
            contributions(model, self._encoded(X), thread_count(self.n_jobs)),
        )
        if by == "kind":
            kinds = np.r_[np.isin(range(len(names)), model.no_history.features), 2]
            names, values = ("content", "exposure"), values @ np.eye(3)[kinds]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index, [*names, "(baseline)"])

    def score(
        self, X: Table, y: PerRow = None, *, qid: PerRow = None, sample_weight: PerRow = None
    ) -> float:
        """Measure the ranker on labelled rows.

        Parameters
        ----------
        X, y, qid
            As in `fit`.
        sample_weight : array, optional
            A factor on each row's gain.

        Returns
        -------
        float
            The mean NDCG@`eval_at` of the queries that have a relevant row.
        """
        if qid is None and not isinstance(X, RankingData):
            raise InputError(
                "score needs query ids: pass qid=. In GridSearchCV or a Pipeline, first call "
                "sklearn.set_config(enable_metadata_routing=True), so that qid gets here."
            )
        data = as_ranking_data(X, y=y, qid=qid)
        scores = self.predict(data)
        weights = row_weights(
            replace(data, weight=cast(Any, sample_weight)), self.position_bias_, vars(self)
        )
        return float(ndcg(data.y, scores, data.qid, k=self.eval_at, weights=weights))

    def to_lightgbm(self) -> lightgbm.Booster:
        """Convert the model, with its gate and boost.

        Returns
        -------
        lightgbm.Booster
            One stock Booster that gives the same scores.
        """
        return to_booster(self._fitted())

    def export(
        self,
        path: PathLike,
        format: str = "lightgbm",
        sample: Table | None = None,
        shift: float = 0.0,
    ) -> "ExportReport":
        """Write the model for another engine.

        Parameters
        ----------
        path : path
        format : str
            One of the formats that `rcrank export --help` lists.
        sample : RankingData, frame or array, optional
            Rows on which to count the scores that the engine's float32 would change.
        shift : float
            Added to every score, for engines that refuse negative ones.

        Returns
        -------
        ExportReport
            The size of the file, and anything to beware of.
        """
        from rcrank.model.export import export

        return export(self._fitted(), format, path, getattr(sample, "X", sample), shift=shift)

    def save(self, path: PathLike) -> None:
        """Write one versioned JSON file, which `rcrank.load` reads.

        Parameters
        ----------
        path : path
        """
        save_model(self._fitted(), self._details, path)

    def _fitted_to(self, model: Model, details: dict[str, Any]) -> Self:
        trees = (*model.content, *model.history)
        if trees and all(len(tree.leaf_value) == 1 for tree in trees):
            warnings.warn(
                "No tree found a split, so every row gets the same score. Labels must differ "
                f"within some queries, and a leaf needs min_child_samples={self.min_child_samples} "
                "rows: lower that, or add data.",
                TrainingWarning,
                stacklevel=3,
            )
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
        bias = details.get("position_bias")
        self.position_bias_ = PositionBias.from_json(bias) if bias else None
        self.reading_ = Reading.from_dict(details["reading"]) if details.get("reading") else None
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
        for tree in (*model.base, *model.content, *model.history):
            np.add.at(gains, tree.split_feature, tree.split_gain)
        return gains

    def _encoded(self, X: Table) -> np.ndarray:
        return self._fitted().schema.encode(X.X if isinstance(X, RankingData) else X)

    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            check_is_fitted(self, "model_")
        return self.model_


def load(path: PathLike) -> CurriculumRanker:
    """Read a file that `CurriculumRanker.save` wrote. Loading runs no code.

    Parameters
    ----------
    path : path

    Returns
    -------
    CurriculumRanker
        The fitted ranker, with its settings.

    Examples
    --------
    >>> import tempfile, rcrank
    >>> ranker = rcrank.CurriculumRanker(n_estimators=8).fit(rcrank.simulate(100))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ranker.save(f"{folder}/m.json")
    ...     rcrank.load(f"{folder}/m.json").n_estimators_
    8
    """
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
    ranker = CurriculumRanker(**settings.parameters).set_params(cold_boost=cold_boost)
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
