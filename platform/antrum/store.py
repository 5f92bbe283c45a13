"""Arrays and documents, kept under the SHA-256 of their content in a folder or any fsspec URL."""

import hashlib
import json
import os
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import zstandard
from fsspec.implementations.local import LocalFileSystem

from antrum.errors import AntrumError
from antrum.imaging.geometry import Geometry, Volume

CHUNK_BYTES = 2**21
"""Arrays are cut into runs of slices of about this size, so that showing one slice reads little else."""

THREADS = 4
"""Hashing, compressing and waiting for the disk all release the interpreter's lock."""


def _each(task: Callable[[int], Any], numbers: range) -> list[Any]:
    if len(numbers) == 1:  # one slice, as a rule, which is read sooner than a thread starts
        return [task(numbers[0])]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(task, numbers))


class Store:
    """What is put here never changes, and putting it again costs no space. Every read is checked against its hash."""

    def __init__(self, url: str, *, cache_bytes: int = 0, under: str | None = None) -> None:
        """With `cache_bytes`, the chunks of arrays that were read last stay in memory.

        Content that is not here is read from the store `under` it, which is never written.
        """
        self.url, self._under = url, Store(under) if under else None
        self._get_chunk: Callable[[str], bytes] = self.get_bytes
        if cache_bytes:
            from cachetools import LRUCache, cached

            self._get_chunk = cached(LRUCache(cache_bytes, len), condition=threading.Condition())(self.get_bytes)
        try:
            self._files, self._root = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise AntrumError(f"the store's URL {url!r} cannot be used: {error}.") from None

    def put_bytes(self, content: bytes | memoryview) -> str:
        digest = hashlib.sha256(content).hexdigest()
        try:
            self.get_bytes(digest)  # a damaged copy must not swallow a sound one
        except AntrumError:
            self._write(self._path(digest), zstandard.compress(content, 1))
        return digest

    def get_bytes(self, digest: str) -> bytes:
        try:
            content = zstandard.decompress(self._files.cat_file(self._path(digest)))
        except FileNotFoundError:
            if self._under:
                return self._under.get_bytes(digest)
            fault = "missing"
        except OSError as error:
            raise AntrumError(f"the stored file {self._path(digest)} cannot be read: {error.strerror}.") from error
        except (zstandard.ZstdError, MemoryError):  # a damaged header may claim any size
            fault = "damaged"
        else:
            if hashlib.sha256(content).hexdigest() == digest:
                return content
            fault = "damaged"
        raise AntrumError(f"the stored file {self._path(digest)} is {fault}. Restore it from a backup.")

    def put_json(self, document: Any) -> str:
        return self.put_bytes(json.dumps(document, sort_keys=True).encode())

    def get_json(self, digest: str) -> Any:
        return json.loads(self.get_bytes(digest))

    def put_array(self, array: np.ndarray) -> str:
        dtype = array.dtype.newbyteorder("<")
        run = max(1, CHUNK_BYTES // array[0].nbytes)

        def put_chunk(first: int) -> str:
            return self.put_bytes(np.ascontiguousarray(array[first : first + run], dtype).data.cast("B"))

        chunks = _each(put_chunk, range(0, len(array), run))
        return self.put_json({"dtype": dtype.str, "shape": array.shape, "run": run, "chunks": chunks})

    def get_array(self, digest: str, region: tuple[slice, ...] = (slice(None),)) -> np.ndarray:
        """The array, or `region` of it, for which only the chunks that hold those slices are read."""
        index = self.get_json(digest)
        shape, run = index["shape"], index["run"]
        first, stop, step = region[0].indices(shape[0])
        if step != 1:
            raise ValueError(f"a region takes every slice in its range, not steps of {step}")
        array = np.empty(np.broadcast_to(0, shape)[region].shape, index["dtype"])

        def get_chunk(number: int) -> None:
            chunk = np.frombuffer(self._get_chunk(index["chunks"][number]), array.dtype).reshape(-1, *shape[1:])
            low, high = max(first, number * run), min(stop, (number + 1) * run)
            array[low - first : high - first] = chunk[low - number * run : high - number * run, *region[1:]]

        _each(get_chunk, range(first // run, (stop - 1) // run + 1))
        return array

    def put_scan(self, scan: Volume) -> str:
        return self.put_json({"voxels": self.put_array(scan.voxels), "geometry": scan.geometry.to_json()})

    def get_scan(self, digest: str) -> Volume:
        return Volume(self.get_voxels(digest), self.get_geometry(digest))

    def get_voxels(self, scan: str, region: tuple[slice, ...] = (slice(None),)) -> np.ndarray:
        return self.get_array(self.get_json(scan)["voxels"], region)

    def get_geometry(self, scan: str) -> Geometry:
        return Geometry.from_json(self.get_json(scan)["geometry"])

    def post(self, job: str, topic: str, note: Any) -> None:
        """Leave a note on a job, replacing the last on that topic. This is how workers speak to those who follow it."""
        self.keep(job, f"{topic}.json", json.dumps(note).encode())

    def peek(self, job: str, topic: str) -> Any:
        """A job's latest note on `topic`, or None."""
        return json.loads(self.fetch(job, f"{topic}.json") or "null")

    def keep(self, job: str, name: str, content: bytes | None) -> None:
        """Replace a file of a job's or, with None, delete it."""
        if content is not None:
            self._write(f"{self._root}/jobs/{job}/{name}", content)
        elif self._files.exists(path := f"{self._root}/jobs/{job}/{name}"):
            self._files.rm_file(path)

    def fetch(self, job: str, name: str) -> bytes | None:
        try:
            return bytes(self._files.cat_file(f"{self._root}/jobs/{job}/{name}"))
        except FileNotFoundError:
            return None

    def _path(self, digest: str) -> str:
        return f"{self._root}/objects/{digest[:2]}/{digest[2:]}"

    def _write(self, path: str, content: bytes) -> None:
        """Write all or nothing, and have it on the disk before the ledger can name it."""
        try:
            if isinstance(self._files, LocalFileSystem):
                self._write_locally(path, content)
            else:
                self._files.pipe_file(path, content)
        except OSError as error:
            raise AntrumError(f"the store at {self.url} cannot be written: {error.strerror or error}.") from error

    @staticmethod
    def _write_locally(path: str, content: bytes) -> None:
        folder = Path(path).parent
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".{uuid.uuid4().hex}"
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        entry = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(entry)
        finally:
            os.close(entry)
