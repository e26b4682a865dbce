"""Input past a limit is refused before it costs memory."""

import gzip
import subprocess
import sys
import zipfile

import pytest

# The cap is set after a first read, so that it counts only what the files themselves cost.
_CAPPED = """
import resource, sys
import rcrank

rcrank.read(sys.argv[1], n_jobs=1)
with open("/proc/self/statm") as status:
    used = int(status.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (400 << 20),) * 2)
for path in sys.argv[2:]:
    try:
        print(rcrank.read(path, n_jobs=1))
    except rcrank.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_limits_are_refused_under_a_memory_cap(tmp_path):
    megabyte = gzip.compress(b"1" * (1 << 20))
    rows = gzip.compress((b"1" * 1023 + b"\n") * 1024)
    files = {
        "id.txt": (b"1 qid:1 2000000000:1\n", "over the limit of 100,000"),
        "wraps.txt": (b"1 qid:1 18446744073709551617:1\n", "over the limit of 100,000"),
        "sparse.txt": (b"1 qid:1 99999:1\n" * 50_000, "128 cells for each byte"),
        "dense.txt.gz": (gzip.compress(b"1 qid:1 1:1 1900:1\n" * 5000) * 1000, "128 cells"),
        "line.txt.gz": (megabyte * 2000, "line of over 16 MB"),
        "bomb.csv.gz": (gzip.compress(b"a\n") + rows * 200, "unpacks to over"),
        "wide.csv": ((b"1," * 200_000 + b"1\n") * 2, "over the limit of 100,000"),
        "large.txt": ((b"1 qid:1 " + b"1:1 2:1 3:1 4:1 3000:1\n") * 30_000, "not fit in memory"),
    }
    (tmp_path / "small.txt").write_bytes(b"1 qid:1 1:1 # 4\n")
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    with zipfile.ZipFile(tmp_path / "line.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.txt", b"1" * (20 << 20))
    causes = {name: cause for name, (_, cause) in files.items()} | {"line.zip": "line of over"}
    command = [sys.executable, "-c", _CAPPED, "small.txt", *causes]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    for cause, message in zip(causes.values(), done.stdout.splitlines(), strict=True):
        assert cause in message
