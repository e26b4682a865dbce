import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcrank import InputError
from rcrank.data.cold import cold_rules
from rcrank.data.features import Schema
from rcrank.model.conditional import RuleChain
from rcrank.model.scorer import Scorer

NAN = np.nan
X = pd.DataFrame(
    {
        "clicks": [0, 0, NAN, 3, 9, 0],
        "ctr": [0, NAN, NAN, 0.1, 0.2, 0.5],
        "age (days)": [1, 40, NAN, 29.9, 30, 100],
        "shop": ["a", "b", None, "a", "b", "b"],
    }
)
SCHEMA = Schema.of(X)
MATRIX = SCHEMA.encode(X)


def rules(*given, **more):
    return cold_rules(SCHEMA, ["clicks", "ctr"], *given, **more)


@pytest.mark.parametrize(
    ("cold_value", "cold_when", "rows"),
    [
        (None, None, [0, 1, 2]),
        (0, None, [0]),
        (NAN, None, [2]),
        ({"ctr": NAN}, None, [1, 2]),
        (None, "clicks", [0, 1, 2, 5]),
        (None, {"clicks": 0}, [0, 1, 5]),
        (None, "clicks < 5", [0, 1, 2, 3, 5]),
        (0, "clicks < 5", [0, 1, 3, 5]),
        (None, "clicks>=3", [3, 4]),
        (None, "clicks != 3", [0, 1, 2, 4, 5]),
        (None, "age (days) < 30", [0, 3]),
        (None, "30 >= `age (days)`", [0, 3, 4]),
        (None, "0 < clicks <= 3", [3]),
        (None, "ctr = 0.1 OR shop == 'b' and clicks > 1", [3, 4]),
        (None, "(ctr == 0.1 | shop == 'b') & (clicks < 1)", [1, 5]),
        (None, "shop is missing", [2]),
        (None, ["clicks", "age (days) > 1"], [1, 5]),
        (None, [], []),
    ],
)
@pytest.mark.parametrize("width", [np.float32, np.float64])
def test_rows_worked_by_hand_by_the_rule_and_by_its_trees(cold_value, cold_when, rows, width):
    rule, matrix = rules(cold_value, cold_when)[1], MATRIX.astype(width)
    assert np.flatnonzero(rule.holds(matrix)).tolist() == rows
    trees = RuleChain(rule, SCHEMA).restrict([], 1.0)
    assert np.flatnonzero(Scorer(trees).score(matrix)).tolist() == rows


COMPARISONS = st.builds(
    "{} {} {}".format,
    st.sampled_from("abc"),
    st.sampled_from(["<", "<=", ">", ">=", "=="]),
    st.sampled_from([-1, -0.3, 0, 0.1, 2]),
)
RULES = st.recursive(
    COMPARISONS,
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
    max_leaves=4,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(RULES)
def test_a_rule_and_its_trees_agree_with_pandas(text):
    values = [-2, -1, -0.3, 0, 0.1, 0.2, 2, 3, NAN]
    frame = pd.DataFrame(np.random.default_rng(0).choice(values, (300, 3)), columns=list("abc"))
    schema, expected = Schema.of(frame), frame.fillna({"a": 0}).eval(text)
    rule = cold_rules(schema, "a", None, text)[1]
    assert np.array_equal(rule.holds(frame.to_numpy()), expected)
    trees = RuleChain(rule, schema).restrict([], 1.0)
    assert np.array_equal(Scorer(trees).score(frame.to_numpy()), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clikcs < 5", "'clikcs', which is not a feature. Did you mean 'clicks'"),
        ("clicks <", "ends where a number"),
        ("clicks < 5d", "has '5d' where a number"),
        ("clicks < nan", "where a number"),
        ("clicks < ctr", "has 'ctr' where a number"),
        ("clicks =< 5", "has '=<' where one of"),
        ("clicks < 5 ctr < 1", "'and' or 'or'"),
        ("(clicks < 5", r"where '\)'"),
        ("< 5", "a feature's name"),
        ("print(1) < 5", "'print', which is not a feature"),
        ("shop < 3", "categorical"),
        ("shop == 'z'", "none of its labels"),
        ("clicks == 'a'", "holds numbers"),
        ("(" * 5000 + "clicks < 5", "a feature's name"),
        (" and ".join(["(clicks < 5 or ctr > 1)"] * 30), "too many alternatives"),
    ],
    ids=range(15),
)
def test_a_bad_rule_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        rules(None, text)


def test_a_zero_that_the_data_records_is_the_default():
    assert rules(recorded=0.0) == rules(recorded={"ctr": 0}) == rules()
    assert rules(recorded={"ctr": 0.5})[0].holds(MATRIX).tolist() == [0, 0, 0, 0, 0, 1]


def test_erased_rows_look_like_the_new_items_of_the_data():
    erased = MATRIX.copy()
    rules(matrix=MATRIX)[0].impose(erased)
    assert (erased[:, 0] == 0).all() and np.isnan(erased[:, 1]).all()


def test_a_rule_in_words():
    rule = rules(None, "clicks < 5 and shop == 'b' or age (days) <= 2.5")[1]
    assert rule.describe(SCHEMA.names, SCHEMA.categories) == (
        "clicks is below 5 or missing and shop is 'b', or age (days) is at most 2.5"
    )
    assert (
        "when clicks is 7 and ctr is 7, but clicks runs from 0 to 9, is 0 in 50.0% of rows and is "
        "missing in 16.7%; ctr runs from 0 to 0.5"
    ) in rules(7)[0].why_no_row(MATRIX, SCHEMA)
