"""`snapshot`."""

from __future__ import annotations

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import click

from exporter.cli.autoscaler_options import autoscaler_location_options
from exporter.cli.options import cluster_options, connect, show_progress, warn_of_unreadable
from exporter.model.config import AutoscalerConfig
from exporter.model.errors import InputError


@click.command()
@cluster_options
@click.option("-o", "--output", default="-", metavar="FILE", help="Gzipped if it ends in .gz; - is standard output.")
@autoscaler_location_options
def snapshot(kubeconfig: str | None, context: str | None, output: str, autoscaler: AutoscalerConfig) -> None:
    """Write the cluster to a file that --from reads, with only the fields that the fit needs."""
    from exporter.sources.once import write_snapshot

    connection = connect(kubeconfig, context)
    try:
        if output != "-" and not os.access(Path(output).parent, os.W_OK):
            raise InputError(f"cannot write {output}: its folder is missing or read-only")
        with tempfile.SpooledTemporaryFile(64 * 1024**2) as whole:  # so that a failed listing leaves an old file alone
            try:
                unreadable = write_snapshot(connection, autoscaler, whole, show_progress)
            finally:
                show_progress()
            whole.seek(0)
            with (
                gzip.open(output, "wb", compresslevel=6)
                if output.endswith(".gz")
                else click.open_file(output, "wb") as out
            ):
                shutil.copyfileobj(whole, out)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from error
    warn_of_unreadable(unreadable)
