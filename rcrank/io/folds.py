"""Find the training, validation and test files of each fold in a folder or a zip."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from rcrank.errors import InputError
from rcrank.files import PathLike
from rcrank.io.folder import description_of
from rcrank.io.sources import Source, list_files

Fold = dict[str, Source]

_PARTS = {
    "train": "train|training|trainingset",
    "valid": "vali|valid|val|validation|validationset|dev",
    "test": "test|testset",
}
_DATA_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".parquet", ".dat", ".svm", ".libsvm")


def find_folds(path: PathLike) -> list[Fold]:
    """One entry for each of Fold1, Fold2, ..., or one for a plain split; none for a plain file."""
    if Path(path).expanduser().exists() and not _is_container(Path(path).expanduser()):
        return []
    folders: dict[PurePosixPath, Fold] = defaultdict(dict)
    for file in list_files(path):
        name = file.plain_name
        for part, pattern in _PARTS.items():
            fits = (
                re.fullmatch(pattern, name.stem.lower()) and name.suffix.lower() in _DATA_SUFFIXES
            )
            if fits and (other := folders[name.parent].setdefault(part, file)) is not file:
                raise InputError(f"{other} and {file} could each be the {part} part. Keep one.")
    numbered = {
        folder: int(match[1])
        for folder in folders
        if (match := re.fullmatch(r"fold[ _-]?(\d+)", folder.name.lower()))
    }
    top = min((len(folder.parts) for folder in folders), default=0)
    chosen = [folder for folder in folders if len(folder.parts) == top]
    if len(chosen) > 1 and (
        not set(chosen) <= set(numbered) or len({folder.parent for folder in chosen}) > 1
    ):
        raise InputError(
            f"{path} holds several data sets, such as {chosen[0]} and {chosen[-1]}. Give one."
        )
    chosen.sort(key=lambda folder: numbered.get(folder, 0))
    parts = [file for folder in chosen for file in folders[folder].values()]
    if len(parts) == 1 and not numbered and not description_of(parts[0]):
        return []  # Such as train.zip, which holds train.txt.
    return [_complete(folders[folder], folder) for folder in chosen]


def _is_container(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def _complete(fold: Fold, folder: PurePosixPath) -> Fold:
    description = description_of(next(iter(fold.values()))) or {}
    parts = description.get("parts", ["train", "test", *fold])
    for part in parts:
        if part not in fold:
            raise InputError(f"{folder} has no {part} file. Add it, or give a single data file.")
    # A folder that was written again may still hold a validation part of the earlier data.
    return {part: fold[part] for part in parts}
