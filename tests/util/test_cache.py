"""The cache of built engines and kernels."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from siamfda._util import cache


def test_a_cut_cache_entry_is_rebuilt():
    assert (
        cache.obtain("cut", {}, lambda: b"first", bytes)[0]
        == cache.obtain("cut", {}, lambda: b"second", bytes)[0]
    )
    (entry := cache.cache_folder() / "cut").write_bytes(entry.read_bytes()[:-1])
    assert cache.obtain("cut", {}, lambda: b"third", bytes)[0] == b"third"


def test_an_unwritable_cache_still_works(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("SIAMFDA_CACHE", "file/cache")
    assert cache.obtain("key", {}, lambda: b"built", bytes)[0] == b"built"


def test_processes_that_write_one_entry_leave_it_whole():
    code = "from siamfda._util.cache import *\n"
    code += "for _ in range(30): write_entry('raced', b'{}' * 10**6); assert read_entry('raced')"
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda n: subprocess.call([sys.executable, "-c", code.format(n)]), (1, 2))) == [
            0,
            0,
        ]
