"""The flags of `check`."""

from __future__ import annotations

from typing import Any

import click
from cloup import option_group

from exporter.cli.command import command
from exporter.cli.config_options import config_options
from exporter.cli.options import (
    access_options,
    add_nodes_option,
    all_files,
    comma_separated,
    from_option,
    max_age_option,
    more_files_argument,
    output_option,
)
from exporter.cli.setting import FILE, option

_WITH_ALL = ("namespace", "kubeconfig", "context", "output", "required", "config")
_GIVEN = (click.ParameterSource.COMMANDLINE, click.ParameterSource.DEFAULT_MAP)


def _check_all(files: tuple[str, ...], all_namespaces: bool, selector: str | None, options: dict[str, Any]) -> None:
    context = click.get_current_context()
    for param in context.command.params:
        is_given = context.get_parameter_source(param.name) in _GIVEN
        if is_given and param.name in options and param.name not in _WITH_ALL:
            raise click.UsageError(f"{param.opts[-1]} is about a single pod, so it cannot be used with --all")
    from exporter.cli.checking_all import check_all
    from exporter.cli.reading import ClusterReader

    reader = ClusterReader(options["kubeconfig"], options["context"], files, options["config"])
    namespace = None if all_namespaces else options["namespace"] or reader.default_namespace()
    if not check_all(reader, namespace, selector, options["output"], is_gated=options["required"]):
        raise click.exceptions.Exit(1)


@command("Count how many more copies of a pod fit, or check the headroom of every workload.")
@option_group(
    "What to count",
    option(
        "--all", "every_workload", is_flag=True, help="Check every workload of the namespace, and list the worst first."
    ),
    option(
        "--workload",
        metavar="KIND/NAME",
        help="Count the next pod of this workload, such as deployment/web. With --podspec, pick it from that file.",
    ),
    option(
        "--podspec",
        type=FILE,
        metavar="FILE",
        help="Count the pod of the Pod, workload or CapacityProbe in this manifest. Use - for standard input.",
    ),
    option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="Use this namespace. The default is the manifest's namespace, and then the context's.",
    ),
    option("-A", "--all-namespaces", is_flag=True, help="With --all, check the workloads of every namespace."),
    option("-l", "--selector", metavar="SELECTOR", help="With --all, check only the workloads with these labels."),
)
@option_group(
    "Pass or fail",
    option(
        "--required",
        is_flag=True,
        help="Exit with 1 unless the workload has the headroom that it requires, also after each loss of --survive. "
        "A manifest is rolled out first, and is then counted at its new size.",
    ),
    option(
        "--min", "minimum", type=click.IntRange(min=0), metavar="N", help="Exit with 1 if fewer than N more pods fit."
    ),
)
@option_group(
    "What to print",
    option("--explain", is_flag=True, help="List each node with its count, its free resources and its limit."),
    option("--verbose", is_flag=True, help="Print the pod's requests, what limits it, and the count per node."),
    output_option(
        "json",
        "yaml",
        "markdown",
        text="Print the whole answer as json or yaml, in cluster-capacity's form, or as markdown for a pull request.",
    ),
    option(
        "--group-by",
        multiple=True,
        callback=comma_separated,
        metavar="KEY",
        help="Also print the count for each value of this node label.",
    ),
    option("--largest-request", is_flag=True, help="Also print the largest requests with which one more pod fits."),
    option(
        "--max-limit",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Report at most N pods. 0 means no limit.",
    ),
)
@option_group(
    "What if",
    option(
        "--survive",
        multiple=True,
        callback=comma_separated,
        metavar="KEY",
        help="Also print the count after the worst loss of the nodes that share a value of this label, such as a zone.",
    ),
    add_nodes_option,
    option(
        "--exclude-nodes",
        multiple=True,
        callback=comma_separated,
        metavar="NODE,...",
        help="Count as if these nodes and their pods were not there.",
    ),
    option("--preempting", is_flag=True, help="Also print the count if pods of lower priority are preempted."),
    option(
        "--dry-run",
        type=click.Choice(["none", "server"]),
        default="none",
        help="With server, count the pod as the API server and its webhooks would change it. Nothing is stored, but "
        "you need the right to create pods.",
    ),
)
@access_options(from_option, max_age_option)
@more_files_argument
@config_options
@option("--default-config", type=FILE, metavar="FILE", help="This is cluster-capacity's name for --scheduler-config.")
def check(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    every_workload: bool,
    all_namespaces: bool,
    selector: str | None,
    **options: Any,
) -> None:
    """Count how many more copies of a pod the scheduler would place, or check that every workload has enough headroom.

    \b
    Examples:
      # Which workloads lack room to scale up or to roll out?
      capacity-exporter check --all -A
      # How many more pods of this Deployment fit, and what limits each node?
      capacity-exporter check --workload deployment/web -n shop --explain
      # Fail unless 20 copies of this pod fit.
      capacity-exporter check --podspec pod.yaml --min 20

    For a job that has a Kueue queue or is a gang, the command also says how many whole jobs would be admitted and
    would run. The exit status is 0 for an answer, 1 if --min or --required is not met, and 2 if there is no answer.
    """
    if every_workload:
        _check_all(all_files(files, more_files), all_namespaces, selector, options)
        return
    if options["podspec"] is None and options["workload"] is None:
        raise click.UsageError("give either --podspec FILE or --workload KIND/NAME, or --all")
    if all_namespaces or selector is not None:
        raise click.UsageError("-A and -l can only be used with --all")
    if options["dry_run"] == "server" and files:
        raise click.UsageError("--dry-run=server needs an API server, and --from reads files")
    from exporter.cli.checking import Question, answer

    if not answer(Question(files=all_files(files, more_files), **options)):
        raise click.exceptions.Exit(1)
