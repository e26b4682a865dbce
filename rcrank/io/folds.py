"""Find the training, validation and test files of each fold in a folder or a zip."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from rcrank.errors import InputError
from rcrank.files import PathLike, finish_writing
from rcrank.io.folder import description_of
from rcrank.io.sources import DataFile, data_files

PartFiles = dict[str, list[DataFile]]

# A file named after its part, perhaps numbered as in train-00000-of-00002, or a folder of pieces.
_PART = re.compile(
    r"(?i)(?P<folder>.*/|)(\w+=)?((?P<train>train(ing(set)?)?)|(?P<test>test(set)?)"
    r"|(?P<valid>val(id?|idation(set)?)?|dev))(?P<piece>-\d+-of-\d+|(\.parquet|\.csv)?/.+?)?"
    r"(\.(txt|csv|tsv|parquet|jsonl|ndjson|dat|svm|libsvm))?"
)


def find_folds(path: PathLike) -> list[PartFiles]:
    """One entry for each of Fold1, Fold2, ..., or one for a plain split; none for a plain table."""
    path = Path(path).expanduser()
    finish_writing(path if path.is_dir() else path.parent)
    if not path.is_dir() and path.suffix.lower() != ".zip":
        return []
    folders: dict[PurePosixPath, PartFiles] = defaultdict(lambda: defaultdict(list))
    for file in data_files(path):
        name = file.plain_name if file.member else file.plain_name.relative_to(path.as_posix())
        if match := _PART.fullmatch(str(name)):
            part = next(part for part in ("train", "valid", "test") if match[part])
            files = folders[PurePosixPath(match["folder"])][part]
            if files and not match["piece"] and not description_of(file):
                raise InputError(f"{files[0]} and {file} could each be the {part} part. Keep one.")
            files.append(file)
    top = min((len(folder.parts) for folder in folders), default=0)
    chosen = [folder for folder in folders if len(folder.parts) == top]
    numbered = all(re.fullmatch(r"(?i)fold[ _-]?\d+", folder.name) for folder in chosen)
    if len(chosen) > 1 and not (numbered and len({folder.parent for folder in chosen}) == 1):
        raise InputError(
            f"{path} holds several data sets, such as {chosen[0]} and {chosen[-1]}. Give one."
        )
    return [fold for f in chosen if (fold := _complete(folders[f], path / f, lone=not numbered))]


def _complete(fold: PartFiles, folder: Path, *, lone: bool) -> PartFiles:
    description = description_of(next(iter(fold.values()))[0])
    if description:  # A folder that was written again may still hold files of the earlier data.
        for part, files in fold.items():
            count = description.get("pieces", {}).get(part)
            stems = {f"part-{number:05}" for number in range(count)} if count else {part}
            files = [file for file in files if file.plain_name.stem in stems]
            fold[part] = files if len(files) == len(stems) else []
    elif lone and len(fold) == 1:
        return {}  # Such as train.zip, which holds train.txt.
    parts = description["parts"] if description else ["train", "test", *fold]
    for part in parts:
        if not fold[part]:
            raise InputError(
                f"{folder} has no {part} file, or lacks a piece. Add it, or give a single file."
            )
    return {part: fold[part] for part in parts}
