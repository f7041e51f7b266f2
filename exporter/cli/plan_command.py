"""The flags of `plan`."""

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


def _words(context: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """Split a repeated option. An unset shell variable must not turn the question into an easier one."""
    if not all(comma_separated(context, param, (value,)) for value in values):
        raise click.BadParameter("the value is empty")
    return comma_separated(context, param, values)


@command("Find out whether all workloads fit together through a peak, a release, a drain or a lost zone.")
@option_group(
    "What happens",
    option(
        "-f",
        "--filename",
        "manifests",
        multiple=True,
        type=FILE,
        metavar="FILE",
        help="Apply these manifests, or play this CapacityScenario. Give a file, a folder, or - for standard input.",
    ),
    option(
        "--scale",
        multiple=True,
        callback=_words,
        metavar="TO",
        help="Scale every HPA to its maximum (hpa-max), every workload by a percentage (150%), or one workload "
        "(deployment/web=40). Repeat it for several rules.",
    ),
    option(
        "--lose",
        metavar="KEY[=VALUE]",
        help="Lose the nodes that share a value of this label, such as a zone. Each value is lost in turn unless you "
        "name one.",
    ),
    option("--drain", multiple=True, callback=_words, metavar="NODE,...", help="Drain these nodes."),
    option("--drain-selector", metavar="SELECTOR", help="Drain the nodes with these labels."),
    add_nodes_option,
    option(
        "-n",
        "--namespace",
        "namespaces",
        multiple=True,
        callback=_words,
        metavar="NAME",
        help="Scale only in this namespace, and use it for manifests that name none. Without it, --scale and --margin "
        "apply to every namespace.",
    ),
    option(
        "-l",
        "--selector",
        metavar="SELECTOR",
        help="Apply hpa-max, percentages and --margin only to the workloads with these labels.",
    ),
)
@option_group(
    "Pass or fail",
    option(
        "--required",
        is_flag=True,
        help="Fail unless every workload still has the headroom that it requires afterwards.",
    ),
    option("--only-new", is_flag=True, help="Fail only for what the manifests of -f make worse."),
)
@option_group(
    "What to print",
    option(
        "--nodes-needed",
        multiple=True,
        callback=_words,
        metavar="WHAT",
        help="Report the fewest nodes to add so that everything fits. WHAT is a node to copy, pool/NAME for any of a "
        "pool's zones, or pool/NAME:TYPE for another instance type. Repeat it to allow several kinds.",
    ),
    option(
        "--margin",
        is_flag=True,
        help="Report the largest percentage of today's replicas at which everything still fits.",
    ),
    option(
        "--removable",
        metavar="SELECTOR",
        help="Report which of these nodes can be removed together while every workload keeps its required headroom.",
    ),
    option("--ignore-headroom", is_flag=True, help="With --removable, require only that no evicted pod stays Pending."),
    output_option(
        "json", "yaml", "markdown", text="Print the whole answer as json or yaml, or as markdown for a pull request."
    ),
)
@option_group(
    "How nodes are drained or lost",
    option(
        "--batch",
        type=click.IntRange(1, 2**31 - 1),
        metavar="N",
        help="Drain N nodes at a time, and bring each back empty. Without it, drained nodes are gone for good.",
    ),
    option(
        "--surge-nodes",
        type=click.IntRange(0, 2**31 - 1),
        metavar="N",
        help="With --batch, let N new nodes join before the nodes that they replace are drained.",
    ),
    option(
        "--lost-nodes",
        type=click.Choice(["Unreachable", "Deleted"], case_sensitive=False),
        metavar="STATE",
        help="Say whether lost nodes stay in the cluster as Unreachable, which is the default, or are Deleted.",
    ),
)
@access_options(from_option, max_age_option)
@more_files_argument
@config_options
def plan(files: tuple[str, ...], more_files: tuple[str, ...], **options: Any) -> None:
    """Find out whether all workloads fit together through a peak, a release, a drain or a lost zone. The cluster is
    not changed.

    \b
    Examples:
      # Would every pod get a node if any one zone were lost?
      capacity-exporter plan --lose topology.kubernetes.io/zone
      # Does this release roll out, and leave every workload its headroom?
      capacity-exporter plan -f release.yaml -n shop --required --only-new
      # How many nodes must be added for every HPA to reach its maximum?
      capacity-exporter plan --scale hpa-max --nodes-needed pool/general

    The verdict is Fits if every pod gets a node, Tight if that is not certain, and Short if some pods stay Pending.
    The exit status is 0 for Fits, 1 for Tight or Short, and 2 if there is no answer.
    """
    if options["selector"] is not None and not (options["scale"] or options["margin"]):
        raise click.UsageError("--selector narrows --scale or --margin, and neither is given")
    if options["namespaces"] and not (options["scale"] or options["margin"] or options["manifests"]):
        raise click.UsageError(
            "-n is for --scale, --margin and -f. A drain or a loss moves the pods of every namespace"
        )

    if options["only_new"] and not options["manifests"]:
        raise click.UsageError(
            "--only-new compares the cluster with and without the manifests of -f, which is not given"
        )
    if (options["required"] or options["only_new"]) and (options["nodes_needed"] or options["removable"]):
        raise click.UsageError("--nodes-needed and --removable cannot be used with --required or --only-new")
    if options["margin"] and (options["required"] or options["only_new"]):
        raise click.UsageError("--margin cannot be used with --required or --only-new")
    if options["ignore_headroom"] and options["removable"] is None:
        raise click.UsageError("--ignore-headroom is for --removable, which is not given")
    from exporter.cli.planning import Flags, answer

    if not answer(Flags(files=all_files(files, more_files), **options)):
        raise click.exceptions.Exit(1)
