"""The bytes of a file, plain, compressed or inside a zip, in blocks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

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
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class Source:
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

    def sibling(self, name: str) -> "Source | None":
        """The file of this name in the same folder, if there is one."""
        if self.member:
            wanted = Source(self.path, str(self.plain_name.with_name(name)))
            return wanted if wanted in list_files(self.path) else None
        return Source(self.path.with_name(name)) if self.path.with_name(name).is_file() else None

    def beside(self, suffix: str) -> "Source | None":
        """The side file whose name is this one's plus `suffix`, if there is one."""
        return self.sibling(self.plain_name.name + suffix) or self.sibling(self.path.name + suffix)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The unpacked bytes, as a stream."""
        unpack = _UNPACKERS.get(Path(self.member or self.path).suffix.lower(), lambda same: same)
        with self.path.open("rb") if self.piped is None else io.BytesIO(self.piped) as file:
            try:
                with unpack(zipfile.ZipFile(file).open(self.member) if self.member else file) as s:
                    yield s
            except _DAMAGE as error:
                raise _damaged(self, error) from None

    def head(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(BLOCK_BYTES)).removeprefix(b"\xef\xbb\xbf")

    def chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, a block at a time."""
        packed = self.path.stat().st_size if self.piped is None else len(self.piped)
        allowed = max(EXEMPT_BYTES, MAX_EXPANSION * packed)
        with self.open() as stream:
            while chunk := stream.read(BLOCK_BYTES):
                allowed -= len(chunk)
                if allowed < 0:
                    raise InputError(
                        f"{self} unpacks to over {MAX_EXPANSION} times its size, which is the "
                        "limit. If you trust it, unpack it yourself and give the plain file."
                    )
                yield chunk

    def blocks(self, encoding: str | None = None) -> Iterator[bytes]:
        """Blocks of whole lines. Every line ends in LF, CRLF or CR, the last one too.

        Given the file's encoding, they are checked and come as UTF-8.
        """
        rest = b""
        for number, chunk in enumerate(self._as_utf8(encoding) if encoding else self.chunks()):
            if number == 0:
                chunk = chunk.removeprefix(b"\xef\xbb\xbf")
            # A CR in the last byte may be half of a CRLF.
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if len(rest) + (cut or len(chunk)) > MAX_LINE_BYTES + BLOCK_BYTES:
                raise InputError(
                    f"{self} has a line of over {MAX_LINE_BYTES >> 20} MB, which is the limit. "
                    "Check that it is a text file with one row on each line."
                )
            if cut:
                yield b"".join([rest, memoryview(chunk)[:cut]])
            rest = chunk[cut:] if cut else rest + chunk
        if rest:
            yield rest + b"\n"

    def _as_utf8(self, encoding: str) -> Iterator[bytes]:
        line = 1
        try:
            "a".encode(encoding)  # Not every codec is for text.
            for text in codecs.iterdecode(self.chunks(), encoding):
                line += text.count("\n")
                yield text.encode()
        except LookupError:
            raise InputError(
                f"The encoding {encoding!r} is unknown. Try utf-8 or cp1252."
            ) from None
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{self}, line {line}: this is not {encoding} text. Save the file in UTF-8, or "
                "give its encoding, such as --encoding cp1252 or utf-16 (encoding= in Python)."
            ) from None


def list_files(path: PathLike) -> list[Source]:
    """The files in a zip, or up to three levels down a folder; else the file itself."""
    path = Path(path).expanduser()
    if not path.exists():
        near = sorted(p.name for p in path.parent.iterdir()) if path.parent.is_dir() else []
        raise InputError(
            f"{path} does not exist. {suggest(path.name, near) if near else 'Check the path.'}"
        )
    if path.is_dir():
        found = (file for depth in ("*", "*/*", "*/*/*") for file in sorted(path.glob(depth)))
        return [Source(f) for f in found if f.is_file() and _visible(f.relative_to(path).parts)]
    if path.suffix.lower() != ".zip":
        return [Source(path, piped=path.read_bytes() if path.is_fifo() else None)]
    try:
        with zipfile.ZipFile(path) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    except _DAMAGE as error:
        raise _damaged(path, error) from None
    return [Source(path, name) for name in names if _visible(PurePosixPath(name).parts)]


def one_file(path: PathLike | Source) -> Source:
    """The data file at `path`: itself, or the only one in a zip or folder."""
    if isinstance(path, Source):
        return path
    files = list_files(path)
    if len(files) > 1:
        extras = (".query", ".group", ".position", ".weight", ".md", ".pdf", ".crc")
        files = [
            file
            for file in files
            if file.plain_name.suffix not in extras
            and file.plain_name.stem.lower() not in ("readme", "license", "licence")
        ]
    if len(files) != 1:
        listed = ", ".join(file.plain_name.name for file in files[:6])
        raise InputError(
            f"{path} holds {f'{len(files)} files ({listed})' if files else 'no data file'}. "
            "Give one file, a folder with files named train and test, or Fold1, Fold2, ..."
        )
    return files[0]


@contextmanager
def within_memory(source: Source) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(
            f"{source} does not fit in memory. Use fewer rows or features, or a larger machine."
        ) from None


def _visible(parts: tuple[str, ...]) -> bool:
    return not any(part.startswith((".", "__MACOSX", "_SUCCESS")) for part in parts)


def _damaged(name: object, error: Exception) -> InputError:
    return InputError(
        f"{name} cannot be read ({error}). It is cut short, damaged, or not what its suffix "
        "says: fetch it again, or rename it."
    )
