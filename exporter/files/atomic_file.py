"""Replaces a file whole, or not at all."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a new file beside `path`, which takes its place once the block has ended without an error.

    click's own atomic file is of no use here, since it replaces the old one after an error too.
    """
    target = path.resolve()  # a symbolic link stays one
    draft = target.with_name(f".{target.name[:200]}.{secrets.token_hex(4)}")
    if target.exists():
        target.open("ab").close()  # a rename would replace a read-only file too
    draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        try:
            if target.exists():
                shutil.copymode(target, draft)
                with suppress(PermissionError):  # under sudo, the user's kubeconfig must stay the user's
                    shutil.chown(draft, target.stat().st_uid, target.stat().st_gid)
            draft.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            shutil.copyfile(draft, target)  # a file that is mounted into a container can only be overwritten
    finally:
        draft.unlink(missing_ok=True)
