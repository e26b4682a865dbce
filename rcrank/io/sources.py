"""Find the files behind a path, and give their bytes: plain, compressed or inside a zip."""

import glob
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from rcrank.errors import InputError, suggest
from rcrank.files import PathLike

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 20
# Ranking data packs 3 to 30 times. Small files are exempt: they cannot exhaust anything.
MAX_EXPANSION = 200
EXEMPT_BYTES = 128 << 20

_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    RuntimeError,
)
_NO_DATA = re.compile(
    r"(?i)(^|/)(\.|__macosx|_success|_(common_)?metadata|_committed|_started)"
    r"|(^|/)(readme|licen[cs]e)(\.\w+)?$|\.(query|group|position|weight|md|pdf|crc)$"
)


@dataclass(frozen=True)
class DataFile:
    """A file on disk, the `member` of a zip, or what came through a pipe."""

    path: Path
    member: str | None = None
    piped: bytes | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def plain_name(self) -> PurePosixPath:
        """The name without a suffix of compression."""
        name = PurePosixPath(self.member or self.path.as_posix())
        return name.with_suffix("") if name.suffix.lower() in _UNPACKERS else name

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.piped is None else len(self.piped)

    @property
    def is_parquet(self) -> bool:
        return self.plain_name.suffix.lower() == ".parquet" or self.head().startswith(b"PAR1")

    def sibling(self, name: str) -> DataFile | None:
        """The file of this name in the same folder, if there is one."""
        if self.member:
            member = str(self.plain_name.with_name(name))
            return DataFile(self.path, member) if member in _members(self.path) else None
        return DataFile(self.path.with_name(name)) if self.path.with_name(name).is_file() else None

    def head(self) -> bytes:
        return next(self.chunks(), b"").removeprefix(b"\xef\xbb\xbf")

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, a block at a time, within the limits."""
        unpack = _UNPACKERS.get(Path(self.member or self.path).suffix.lower(), lambda same: same)
        allowed, line = max(EXEMPT_BYTES, MAX_EXPANSION * self.size), 0
        with (
            self.path.open("rb") if self.piped is None else io.BytesIO(self.piped) as file,
            _refusing_damage(self),
            unpack(zipfile.ZipFile(file).open(self.member) if self.member else file) as stream,
        ):
            while chunk := stream.read(BLOCK_BYTES):
                allowed -= len(chunk)
                line = 0 if b"\n" in chunk or b"\r" in chunk else line + len(chunk)
                if allowed < 0:
                    raise InputError(
                        f"{self} unpacks to over {MAX_EXPANSION} times its size, which is the "
                        "limit. If you trust it, unpack it yourself and give the plain file."
                    )
                if line > MAX_LINE_BYTES:
                    raise InputError(
                        f"{self} has a line of over {MAX_LINE_BYTES >> 20} MB, which is the limit. "
                        "Check that it is a text file with one row on each line."
                    )
                yield chunk


def data_files(path: PathLike) -> list[DataFile]:
    """The file itself, or the data files of a folder, a zip or a glob, in order. None is read."""
    path = Path(path).expanduser()
    if path.suffix.lower() == ".zip" and path.is_file():
        found = [(name, DataFile(path, name)) for name in _members(path)]
    elif path.is_dir():
        found = [(f.relative_to(path).as_posix(), DataFile(f)) for f in path.rglob("*")]
    elif path.exists():
        return [DataFile(path, piped=path.read_bytes() if path.is_fifo() else None)]
    elif matches := glob.glob(str(path), recursive=True):
        found = [(Path(match).name, file) for match in matches for file in data_files(match)]
    else:
        near = sorted(p.name for p in path.parent.iterdir()) if path.parent.is_dir() else []
        remedy = suggest(path.name, near) if near else "Check the path."
        raise InputError(f"{path} does not exist. {remedy}")
    if files := [file for name, file in found if file.path.is_file() and not _NO_DATA.search(name)]:
        return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), str(f)))
    raise InputError(f"{path} holds no data file. Give a file, or a folder or a glob of pieces.")


def _members(archive: Path) -> list[str]:
    with _refusing_damage(archive), zipfile.ZipFile(archive) as opened:
        return [entry.filename for entry in opened.infolist() if not entry.is_dir()]


@contextmanager
def _refusing_damage(name: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(
            f"{name} cannot be read ({error}). It is cut short, damaged, or not what its suffix "
            "says: fetch it again, or rename it."
        ) from None
