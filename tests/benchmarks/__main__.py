import os

import click

from exporter.cli import logs
from tests.benchmarks import (
    churn,
    commands,
    devices,
    discovery,
    dumps,
    engine,
    karpenter,
    live,
    monitoring,
    neighbours,
    pools,
    queues,
    scenarios,
    scheduler,
    sizing,
    tenants,
    usage,
)

_PARTS = {
    "engine": engine.run,
    "discovery": discovery.run,
    "scheduler": scheduler.run,
    "scenarios": scenarios.run,
    "commands": commands.run,
    "sizing": sizing.run,
    "pools": pools.run,
    "karpenter": karpenter.run,
    "usage": usage.run,
    "devices": devices.run,
    "queues": queues.run,
    "dumps": dumps.run,
    "tenants": tenants.run,
    "churn": churn.run,
    "live": live.run,
    "karpenter-memory": live.run_with_karpenter,
    "operators": live.run_with_operators,
    "monitoring": monitoring.run,
    "neighbours": neighbours.run,
}


@click.command()
@click.option("--nodes", default=5000, type=click.IntRange(20, 15_000), help="The cluster's size; 30 pods a node.")
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(nodes: int, parts: tuple[str, ...]) -> None:
    """Measure speed and memory. The targets are for 5,000 nodes. Linux only."""
    logs.configure("warning", "json")
    print(f"{nodes:,} nodes, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for part in parts or _PARTS:
        _PARTS[part](nodes)


main()
