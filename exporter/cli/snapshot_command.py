"""`snapshot`."""

from __future__ import annotations

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast

import click
from cloup import option_group

from exporter.cli.autoscaler_options import autoscaler_location_options
from exporter.cli.command import command
from exporter.cli.connecting import connect, show_progress, warn_of_unreadable
from exporter.cli.options import access_options
from exporter.cli.printing import warn
from exporter.cli.setting import FILE, option
from exporter.model.config import AutoscalerConfig
from exporter.model.errors import InputError
from exporter.model.kinds import QUEUE_KINDS


@contextmanager
def _destination(output: str) -> Iterator[IO[bytes]]:
    """Open the output. Nothing reaches it until the snapshot is whole, so a failure keeps an earlier file."""
    from exporter.files.atomic_file import replacing

    if output != "-" and (Path(output).is_file() or not Path(output).exists()):
        with replacing(Path(output)) as file:
            yield file
        return
    with tempfile.SpooledTemporaryFile(64 * 1024**2) as whole:  # for a pipe or a device
        yield whole
        whole.seek(0)
        with click.open_file(output, "wb") as pipe:
            shutil.copyfileobj(whole, pipe)


@command("Save the cluster to a file that the other commands read with --from.")
@option_group(
    "Where to write",
    option(
        "-o",
        "--output",
        default="-",
        type=FILE,
        metavar="FILE",
        help="Write to this file, gzipped if its name ends in .gz. Use - for standard output.",
    ),
)
@access_options()
@autoscaler_location_options
def snapshot(kubeconfig: str | None, context: str | None, output: str, autoscaler: AutoscalerConfig) -> None:
    """Save the cluster to a file, so that the other commands give the same answers without access to it.

    \b
    Examples:
      # Save the cluster.
      capacity-exporter snapshot -o cluster.json.gz
      # Ask about it later, or on another machine.
      capacity-exporter check --all -A --from cluster.json.gz

    The file has the names, labels, sizes and placement rules of every namespace's pods. It has no images, environment
    variables or Secrets.
    """
    from exporter.api.once import write_snapshot

    connection = connect(kubeconfig, context)
    try:
        with _destination(output) as file:
            is_packed = output.endswith(".gz")
            with gzip.GzipFile("", "wb", 6, file) if is_packed else nullcontext(file) as stream:
                unreadable = write_snapshot(connection, autoscaler, cast(IO[bytes], stream), show_progress)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from error
    finally:
        show_progress()
    warn_of_unreadable(unreadable)
    if of_queues := [kind.resource for kind in unreadable if kind in QUEUE_KINDS]:
        warn(f"could not read {', '.join(of_queues)}, so the snapshot has no answer for jobs with a queue or a gang")
