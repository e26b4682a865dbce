"""Ready settings: `CurriculumRanker(**PRESETS["mslr"])`."""

from typing import Any

from rcrank.io.mslr import EXPOSURE

PRESETS: dict[str, dict[str, Any]] = {
    # The curriculum paper's set-up. It subsamples rows and features, but gives no fractions.
    "mslr": {
        "exposure": EXPOSURE,
        "cold_when": ("f136",),
        "n_estimators": 2000,
        "num_leaves": 63,
        "learning_rate": 0.05,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
    }
}
