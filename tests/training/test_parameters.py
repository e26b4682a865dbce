"""The records, the signatures, the options and the cache keys stay in step.

`python -m tests.training.test_parameters` writes the tables of docs/reference.md again.
"""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

from rcrank import TDRO, CurriculumRanker, InputError
from rcrank.parameters import DEFAULTS, PARAMETERS, PLAIN, TDRO_PARAMETERS
from rcrank.ranker import fitted_ranker
from rcrank.training import Trainer
from tests.toys import small, timed, toy

REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"
DATA = timed(toy())
OTHER_VALUES = {
    "curriculum_depth": 7, "anchor": "gate", "gate_share": 0.5,
    "anchor_strength": 0.3, "content_pace": 1.5,
    "cold_weight": 2, "exposure_dropout": 0.3, "recency_half_life": 0.2, "reweighting": TDRO(),
    "n_estimators": 21, "num_leaves": 4, "learning_rate": 0.1, "subsample": 0.7,
    "colsample_bytree": 0.6, "min_child_samples": 90, "max_bin": 7, "subsample_for_bin": 200,
    "gradient_sampling": 0.3, "random_state": 1, "min_data_in_bin": 200, "lambda_l1": 2.0,
    "sigmoid": 2.0,
}  # fmt: skip


def trainer():
    return Trainer(DATA, small(curriculum_depth=5).get_params(deep=False))


@pytest.mark.parametrize(
    ("kind", "records"), [(CurriculumRanker, PARAMETERS), (TDRO, TDRO_PARAMETERS)]
)
def test_the_signature_has_each_record_and_its_default(kind, records):
    signature = inspect.signature(kind).parameters.values()
    defaults = {p.name: p.default for p in signature if p.kind is not p.VAR_KEYWORD}
    assert defaults == {one.name: one.default for one in records}
    assert not [one.name for one in records if one.name not in kind.__doc__]


def test_every_parameter_of_the_trees_is_tried_below():
    assert {p.name for p in PARAMETERS if p.affects in ("bins", "trees", "stage 2")} <= {
        *OTHER_VALUES
    }


@pytest.mark.parametrize("name", OTHER_VALUES)
def test_shared_bins_and_stage_one_give_the_model_of_a_fit_from_scratch(name):
    shared, base = trainer(), {"anchor": "gate"} if name == "gate_share" else {}
    first, second = shared.settings(**base), shared.settings(**base, **{name: OTHER_VALUES[name]})
    run = shared.train(first)
    assert first.key(shared.key) != second.key(shared.key)
    shares = first.stage_one(0).key("") == second.stage_one(0).key("")
    branch = shared.train(second, run.cut(5) if shares else None)
    scores = fitted_ranker(shared, second, branch).predict(DATA)
    np.testing.assert_array_equal(
        scores, CurriculumRanker(**second.parameters).fit(DATA).predict(DATA)
    )
    assert (scores != fitted_ranker(shared, first, run).predict(DATA)).any()


def test_plain_turns_every_method_off():
    methods = {name: OTHER_VALUES.get(name, 0.5) for name in PLAIN}
    scores = small(**methods).set_params(**PLAIN).fit(DATA).predict(DATA)
    np.testing.assert_array_equal(scores, small(curriculum_depth=0).fit(DATA).predict(DATA))


@pytest.mark.parametrize("record", [p for p in PARAMETERS if p.kind], ids=lambda p: p.name)
def test_values_out_of_range_are_refused_by_name(record):
    outside = [record.low - 1, record.high + 1, "false", *[record.low] * record.above]
    for value in outside:
        with pytest.raises(InputError, match=record.name):
            small(**{record.name: value}).fit(DATA)


def test_each_option_is_offered_by_train(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    shown = cli("train", "--help").out
    assert not [p.flag for p in (*PARAMETERS, *TDRO_PARAMETERS) if p.flag not in shown]


def test_a_parameter_that_changes_the_rows_needs_another_trainer():
    with pytest.raises(ValueError, match="cold_value changes the rows"):
        trainer().settings(cold_value=DEFAULTS["cold_value"])


def with_current_tables(page):
    def table(match):
        lines = ["| parameter | option | default | meaning |", "|---|---|---|---|"]
        for p in (*PARAMETERS, *TDRO_PARAMETERS):
            if p.panel == match[1]:
                cells = (
                    f"`{p.name}`",
                    f"`{p.flag or '--param'}`",
                    p.default_text,
                    f"{p.help} {p.more}".strip(),
                )
                lines.append(f"| {' | '.join(cells)} |")
        return f"### {match[1]}\n\n" + "\n".join(lines) + "\n"

    return re.sub(r"### (New items|Method|Trees|TDRO)\n\n(\|.*\n)+", table, page)


def test_the_reference_tables_are_those_of_the_records():
    page = REFERENCE.read_text(encoding="utf-8")
    assert page == with_current_tables(page)
    assert not [p.name for p in (*PARAMETERS, *TDRO_PARAMETERS) if f"| `{p.name}` |" not in page]


if __name__ == "__main__":
    REFERENCE.write_text(with_current_tables(REFERENCE.read_text("utf-8")), "utf-8")
