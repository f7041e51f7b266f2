"""`serve` and `demo`."""

from __future__ import annotations

import atexit
import ipaddress
import os
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files as package_files
from typing import TYPE_CHECKING, Any, NoReturn

import click
from cloup import option_group

from exporter.cli.command import command
from exporter.cli.config_file import config_file_option
from exporter.cli.config_options import config_options
from exporter.cli.connecting import connect
from exporter.cli.discover_options import discover_options
from exporter.cli.options import Seconds, access_options, all_files, from_option, more_files_argument
from exporter.cli.printing import CannotAnswer, print_text, show_line
from exporter.cli.setting import FILE, F, setting
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError
from exporter.model.words import counted

if TYPE_CHECKING:
    from exporter.controller.service import Service
    from exporter.discover.finder import DiscoveryScope

_SAMPLE = str(package_files("exporter.cli") / "sample")


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise click.BadParameter("expected HOST:PORT, such as 127.0.0.1:9480, or :9480 for every address")
    return host.strip("[]"), int(port)


def _serving_options(log_level: str, *further: Callable[[Any], Any]) -> Callable[[F], F]:
    return option_group(
        "Serving",
        setting(
            "--listen",
            default="127.0.0.1:9480",
            metavar="HOST:PORT",
            callback=_address,
            help="Serve the page and the metrics at this address. Use :9480 for every IPv4 address.",
        ),
        setting("--interval", default=30, type=Seconds(), help="Evaluate every probe and scenario this often."),
        *further,
        setting(
            "--max-node-series",
            default=50_000,
            type=click.IntRange(min=0),
            metavar="N",
            help="Export at most N per-node series. Probes that do not fit in that number export none.",
        ),
        setting(
            "--log-level",
            default=log_level,
            type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
            metavar="LEVEL",
            help="Log from this level upwards: debug, info, warning or error.",
        ),
        setting(
            "--log-format",
            default="auto",
            type=click.Choice(["auto", "json", "text"]),
            metavar="FORMAT",
            help="Log as json or as text. With auto, a terminal gets text and anything else gets JSON.",
        ),
    )


def _exit(status: int) -> NoReturn:
    """Exit at once. Nothing needs finishing, and the interpreter's clean-up can hang while other threads run."""
    atexit._run_exitfuncs()  # the Kubernetes client removes its temporary files here
    os._exit(status)


def _thread_crashed(crash: threading.ExceptHookArgs) -> NoReturn:
    """Exit, or the exporter would go on serving without that thread. Kubernetes starts a new one."""
    import structlog

    structlog.get_logger().error(
        "a thread crashed", thread=crash.thread and crash.thread.name, exc_info=crash.exc_value
    )
    _exit(CannotAnswer.exit_code)


def _run(
    *,
    listen: tuple[str, int],
    interval: float,
    max_node_series: int,
    log_level: str,
    log_format: str,
    files: tuple[str, ...],
    kubeconfig: str | None = None,
    context: str | None = None,
    max_staleness: float = 300,
    config: ClusterConfig = ClusterConfig(),
    discover: DiscoveryScope | None = None,
    tls_cert_file: str | None = None,
    tls_key_file: str | None = None,
    auth: bool = False,
    encrypted_by_mesh: bool = False,
    on_started: Callable[[Service, str], None] = lambda _service, _url: None,
) -> None:
    for signal_number in (signal.SIGTERM, signal.SIGINT):  # before the imports, which take a moment
        signal.signal(signal_number, lambda *_: _exit(0))

    import structlog

    from exporter.cli import logs, runtime
    from exporter.controller.loop import Settings
    from exporter.controller.service import Service
    from exporter.outputs import http
    from exporter.outputs.metrics import VERSION
    from exporter.outputs.tls import Certificate

    logs.configure(log_level, log_format)
    threading.excepthook = _thread_crashed
    settings = Settings(interval, max_node_series, max_staleness, discover)
    certificate, guard = Certificate(tls_cert_file, tls_key_file) if tls_cert_file and tls_key_file else None, None
    listener = http.listen(*listen)
    host, port = listener.getsockname()[:2]
    if auth and not (certificate or encrypted_by_mesh or ipaddress.ip_address(host).is_loopback):
        raise InputError(
            "--auth without TLS would have callers send their tokens unencrypted. Give --tls-cert-file and "
            "--tls-key-file, or --encrypted-by-mesh if a service mesh encrypts this port"
        )
    if files:
        from exporter.api.health import FixedSource
        from exporter.files.loading import load_files

        loaded = load_files(files, config, show_line)
        show_line()
        for text in loaded.warnings:
            structlog.get_logger().warning(text)
        service = Service(FixedSource(loaded.state), settings)
        service.use_probes(loaded.probes)
    else:
        from exporter.api.access_review import review
        from exporter.controller.live_service import LiveService
        from exporter.outputs.auth import Guard

        connection = connect(kubeconfig, context, structlog.get_logger().warning, to_serve=True)
        service = LiveService(connection, settings, config)
        guard = Guard(partial(review, connection)) if auth else None
    url = f"{'https' if certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    runtime.tune_for_serving()
    service.start(listener, http.Protection(certificate, guard))
    structlog.get_logger().info("serving", url=url, version=VERSION)
    on_started(service, url)
    while True:
        time.sleep(0.2)  # a signal that reaches another thread is handled only when this one wakes


@command("Run the exporter: keep evaluating the cluster, and serve Prometheus metrics and a web page.")
@_serving_options(
    "info",
    setting(
        "--max-staleness",
        default=300,
        type=Seconds(),
        help="Stop exporting a figure once it is this old, as when the API server cannot be reached.",
    ),
)
@discover_options
@option_group(
    "Security",
    setting(
        "--tls-cert-file",
        type=FILE,
        metavar="FILE",
        help="Serve HTTPS with this certificate. The file is read again when it changes.",
    ),
    setting("--tls-key-file", type=FILE, metavar="FILE", help="Use this private key with --tls-cert-file."),
    setting(
        "--auth",
        is_flag=True,
        help="Require a bearer token that RBAC allows to get /metrics. /healthz and /readyz stay open.",
    ),
    setting(
        "--encrypted-by-mesh", is_flag=True, help="Allow --auth without TLS, because a service mesh encrypts the port."
    ),
)
@access_options(from_option)
@more_files_argument
@config_options
def serve(files: tuple[str, ...], more_files: tuple[str, ...], **options: Any) -> None:
    """Run the exporter. It keeps evaluating the cluster's probes and scenarios, and serves Prometheus metrics at
    /metrics and a web page at /.

    \b
    Examples:
      # Watch every workload of your kubeconfig's cluster from this machine.
      capacity-exporter serve --discover
      # Browse a saved cluster.
      capacity-exporter serve --discover --from cluster.json.gz

    The exporter writes Events, and the status of CapacityProbes and CapacityScenarios. The Helm chart runs this
    command in the cluster.
    """
    pair = options["tls_cert_file"], options["tls_key_file"]
    if pair != (None, None) and not all(pair):
        raise click.UsageError("--tls-cert-file and --tls-key-file go together, and each names a file")
    if options["auth"] and files:
        raise click.UsageError("--auth needs an API server, and --from reads files")
    _run(files=all_files(files, more_files), **options)


def _print_answers(service: Service, url: str) -> None:
    from exporter.model.conditions import NOT_SYNCED
    from exporter.outputs.document import table
    from exporter.outputs.probes_table import probes_table
    from exporter.outputs.summaries import pending_summary
    from exporter.scenarios.result import headline

    while not service.loop.is_settled:
        time.sleep(0.02)
    print_text(table(*probes_table(service.store.published.results.values())))
    for group in pending_summary(service.store.published.census) or ():
        pods, cause = counted(group["pods"], "Pending pod"), group["resource"] or group["reason"]
        print_text(f"\nNamespace {group['namespace']} has {pods}, limited by {cause}. To see what would help, run:")
        print_text(f"  capacity-exporter pending -n {group['namespace']} --from {_SAMPLE}")
    while any(result.reason == NOT_SYNCED for result in service.store.published.scenarios.values()):
        time.sleep(0.02)
    print_text("\nScenarios, in which all workloads share the room:")
    for name, result in service.store.published.scenarios.items():
        print_text(
            f"  {name}: {f'{result.outcome.verdict}, {headline(result.outcome)}' if result.outcome else result.problem}"
        )
    print_text(
        f"To try a scenario of your own, run:\n  capacity-exporter plan --scale 200% --drain worker-a1 --from {_SAMPLE}"
    )
    print_text(f"\nPage:    {url}/\nMetrics: {url}/metrics\nPress Ctrl-C to stop the demo.")


@command("Try the exporter on a bundled sample cluster.")
@_serving_options("error")
@config_file_option
def demo(**options: Any) -> None:
    """Try the exporter without a cluster. It prints the answers for a bundled sample cluster, and serves that
    cluster's page and metrics.

    \b
    Examples:
      # Start it, and then open http://127.0.0.1:9480.
      capacity-exporter demo
      # Use another port.
      capacity-exporter demo --listen 127.0.0.1:8080
    """
    from exporter.discover.finder import DiscoveryScope

    _run(files=(_SAMPLE,), discover=DiscoveryScope(), on_started=_print_answers, **options)
