"""The files that a path stands for: itself, or those in its folder or archive. Nothing is unpacked to disk."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import struct
import sys
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple

from exporter.model.errors import InputError, printable

STDIN = "-"
MAX_ARCHIVE_BYTES = 32 * 1024**3  # with the logs, which have to be unpacked to get past them
MAX_ARCHIVE_FILES = 500_000

MAX_TAR_HEADER_BYTES = 64 * 1024  # of one member, with its long name and PAX records, which tarfile holds whole
_ENCRYPTED = 1  # among a zip member's flags
_CHUNK = 1024**2
_SUFFIXES = tuple(f"{plain}{packed}" for plain in (".yaml", ".yml", ".json") for packed in ("", ".gz"))
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
# tarfile and zipfile let these through when a header has a field that they do not expect.
_ODD_HEADERS = (*_DAMAGE, ValueError, IndexError, OverflowError, NotImplementedError, struct.error)


class UnreadableError(InputError):
    """A file whose bytes cannot be had, so that nothing is known of what it holds."""


class File(NamedTuple):
    name: str  # for messages
    path: PurePath  # whose last parts may tell what it holds
    chunks: Iterator[bytes]  # unpacked; good until the next file is asked for
    inner: str = ""  # its path within the folder or archive

    @property
    def is_named(self) -> bool:
        """By the user, rather than found."""
        return not self.inner


def too_large(limit: int) -> str:
    return f"larger than the limit of {limit // 1024**2:,} MiB"


@contextmanager
def _reading(name: str, form: str, damage: tuple[type[Exception], ...] = _DAMAGE) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except damage as error:
        raise UnreadableError(f"{name}: not a complete {form} file: {error}") from error
    except OSError as error:
        raise UnreadableError(f"{name}: cannot be read: {error.strerror or error}") from error


class _Peeked(io.RawIOBase):
    """A stream whose start has been looked at. A pipe cannot go back."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.start = self._unread = stream.read(tarfile.BLOCKSIZE)

    def read(self, size: int = -1) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        return bytes(data + self._stream.read(size - len(data)))


def _unpacked(stream: Any) -> _Peeked:
    peeked = _Peeked(stream)
    unpack = next((unpacker for magic, unpacker in _UNPACKERS.items() if peeked.start.startswith(magic)), None)
    return _Peeked(unpack(peeked)) if unpack else peeked


class _SizeLimit:
    """The size limit of one file, or of all the YAML and JSON in one archive."""

    def __init__(self, name: str, limit: int) -> None:
        self._name, self._limit = name, limit
        self._read = self._declared = self._files = 0

    def check(self, size: int) -> None:
        if self._read + size > self._limit:
            raise UnreadableError(f"{self._name}: {too_large(self._limit)}")

    def takes(self, path: PurePath, size: int) -> bool:
        """Whether to read this member of the archive."""
        self._declared, self._files = self._declared + size, self._files + 1
        if self._declared > MAX_ARCHIVE_BYTES or self._files > MAX_ARCHIVE_FILES:
            limits = f"{MAX_ARCHIVE_BYTES // 1024**3} GiB and {MAX_ARCHIVE_FILES:,} files"
            raise UnreadableError(f"{self._name}: the archive contains more than the limit of {limits}")
        if is_wanted := _is_wanted(path):
            self.check(size)
        return is_wanted

    def chunks(self, name: str, open_stream: Callable[[], Any], form: str = "gzip") -> Iterator[bytes]:
        with _reading(name, form), open_stream() as opened:
            stream = _unpacked(opened)
            while chunk := stream.read(_CHUNK):
                self.check(len(chunk))
                self._read += len(chunk)
                yield chunk


def _printable(path: PurePath | str) -> str:
    return printable(str(path))


def _is_wanted(inner: PurePath) -> bool:
    is_hidden = any(part.startswith(".") and part != ".." for part in inner.parts)
    return inner.name.lower().endswith(_SUFFIXES) and not is_hidden


class _TarStream(io.RawIOBase):
    """Lets tarfile read only up to `limit`, which is just past the header that it is due to read next."""

    def __init__(self, name: str, stream: _Peeked) -> None:
        self.limit = MAX_TAR_HEADER_BYTES
        self._name, self._stream, self._position = name, stream, 0

    def read(self, size: int = -1) -> bytes:
        if self._position > self.limit:
            raise UnreadableError(f"{self._name}: a file's tar headers are over {MAX_TAR_HEADER_BYTES // 1024} KiB")
        self._position += size
        return self._stream.read(size)


def _in_tar(name: str, stream: _Peeked, allowance: _SizeLimit) -> Iterator[File]:
    bounded = _TarStream(name, stream)
    with _reading(name, "tar", _ODD_HEADERS), tarfile.open(fileobj=bounded, mode="r|") as tar:
        while member := tar.next():
            bounded.limit, tar.pax_headers = tar.offset + MAX_TAR_HEADER_BYTES, {}  # global ones would pile up
            if member.size < 0:
                raise tarfile.ReadError("a file has a negative size")
            tar.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if allowance.takes(path := PurePosixPath(member.name), member.size) and member.isfile():
                inner = f"{name}: {_printable(path)}"
                yield File(
                    inner, path, allowance.chunks(inner, partial(tar.extractfile, member), "tar"), _printable(path)
                )
        # tarfile takes a missing or garbled header for the end. A whole archive ends with two empty blocks.
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("the data is truncated")
        stream.read(_CHUNK)  # past the padding, where gzip compares its checksum


def _in_zip(name: str, path: str, allowance: _SizeLimit) -> Iterator[File]:
    if path == STDIN or not Path(path).is_file():
        raise UnreadableError(f"{name}: a zip archive cannot be read from a pipe; give its path")
    with _reading(name, "zip", _ODD_HEADERS), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            inside = PurePosixPath(member.filename.replace("\\", "/"))
            if allowance.takes(inside, member.file_size) and not member.is_dir():
                inner = f"{name}: {_printable(inside)}"
                # zipfile unpacks a bzip2 or LZMA block whole, and a few kilobytes of either can hold gigabytes.
                if member.flag_bits & _ENCRYPTED or member.compress_type not in (
                    zipfile.ZIP_STORED,
                    zipfile.ZIP_DEFLATED,
                ):
                    raise UnreadableError(f"{inner}: cannot be unpacked; unzip the archive first")
                opened = archive.open(member)
                yield File(
                    inner, inside, allowance.chunks(inner, partial(nullcontext, opened), "zip"), _printable(inside)
                )


def _chunks_of(path: Path, name: str, limit: int) -> Iterator[bytes]:
    """Read a file twice. Reading is many times faster than parsing, so one past the limit is refused at once."""
    deque(_SizeLimit(name, limit).chunks(name, partial(path.open, "rb")), maxlen=0)
    return _SizeLimit(name, limit).chunks(name, partial(path.open, "rb"))


def _in_folder(folder: Path, limit: int) -> Iterator[File]:
    for path in sorted(folder.rglob("*"), key=str):
        if _is_wanted(inner := path.relative_to(folder)) and path.is_file():
            name = _printable(path)
            yield File(name, path.absolute(), _chunks_of(path, name, limit), _printable(inner))


def _in_file(path: str, name: str, limit: int) -> Iterator[File]:
    allowance = _SizeLimit(name, limit)
    with _reading(name, "gzip"), nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as opened:
        stream = _unpacked(opened)
        if stream.start.startswith(b"PK\x03\x04"):
            yield from _in_zip(name, path, allowance)
        elif stream.start[257:263] in (b"ustar\0", b"ustar "):
            yield from _in_tar(name, stream, allowance)
        elif path != STDIN and Path(path).is_file():
            yield File(name, Path(path).absolute(), _chunks_of(Path(path), name, limit))
        else:  # a pipe can be read only once
            yield File(name, Path(path).absolute(), allowance.chunks(name, lambda: stream))


def files_in(path: str, limit: int) -> Iterator[File]:
    """Yield a file itself, or the YAML and JSON files of a folder or an archive. Archives inside it are not opened."""
    name, is_folder = "standard input" if path == STDIN else _printable(path), path != STDIN and Path(path).is_dir()
    found = False
    for file in _in_folder(Path(path), limit) if is_folder else _in_file(path, name, limit):
        found = True
        yield file
    if not found:
        raise InputError(f"{name}: the {'folder' if is_folder else 'archive'} has no .yaml, .yml or .json files")
