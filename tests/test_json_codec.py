import json

import numpy as np

from rcrank.json_codec import read_json, write_json


def test_what_json_lacks_comes_back_from_a_strict_file(tmp_path):
    plain = {"by position": {3: -np.inf, "a": None}, "tag": {"$float": "nan"}, "été": "\ud800"}
    write_json(tmp_path / "a.json", plain | {"numpy": (np.int8(1), np.array([[np.nan]]))})
    constants = []
    json.loads((tmp_path / "a.json").read_bytes(), parse_constant=constants.append)
    found = read_json(tmp_path / "a.json")
    one, [[missing]] = found.pop("numpy")
    assert (found, one, constants) == (plain, 1, []) and np.isnan(missing)
