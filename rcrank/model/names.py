"""Feature names that an engine accepts."""

import re
from collections.abc import Sequence


def safe_names(names: Sequence[str], unsafe: str) -> list[str]:
    """Distinct names with `_` for each match of the pattern `unsafe`. Safe names never change."""
    cleaned = [re.sub(unsafe, "_", name) or "_" for name in names]
    taken = {new for new, old in zip(cleaned, names, strict=True) if new == old}
    for position, name in enumerate(names):
        if cleaned[position] != name:
            while cleaned[position] in taken:
                cleaned[position] += f"_{position}"
            taken.add(cleaned[position])
    return cleaned
