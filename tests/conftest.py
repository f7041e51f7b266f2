"""Fixtures that ask the product, and that run real programs. Whatever one starts ends with its test."""

import gc
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest
from hypothesis import HealthCheck, settings

from exporter.cli.runtime import tune_for_any_command
from tests.support import binaries
from tests.support.asking import Asker
from tests.support.binaries import UnavailableError
from tests.support.controlplane import ControlPlane
from tests.support.discovering import Discovered
from tests.support.exporter import Exporter, forks
from tests.support.planning import Planner
from tests.support.prometheus import Prometheus

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")  # or: pytest --hypothesis-profile=thorough


_UNAVAILABLE = "unavailable: "


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--no-servers", action="store_true", help="Skip the tests that start a server or fetch a program.")


def pytest_configure(config: pytest.Config) -> None:
    binaries.are_servers_wanted = not config.getoption("--no-servers")
    tune_for_any_command()
    os.environ.setdefault("GOGC", "400")  # the servers are short-lived, so let them spend memory rather than CPU


def pytest_collection_finish() -> None:
    gc.freeze()  # or every full collection would scan the thousands of collected tests


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reasons = (report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    if missing := Counter(reason.partition(_UNAVAILABLE)[2] for reason in reasons if _UNAVAILABLE in reason):
        terminalreporter.section("How to run the tests that were skipped", yellow=True)
        for advice, tests in missing.items():
            terminalreporter.line(f"{tests} skipped: {advice}")


def _skip_where_unavailable() -> Generator[None, Any, Any]:
    try:
        return (yield)
    except UnavailableError as error:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            raise
        pytest.skip(f"{_UNAVAILABLE}{error}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup() -> Generator[None, Any, Any]:
    return (yield from _skip_where_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, Any, Any]:
    return (yield from _skip_where_unavailable())


@pytest.fixture(scope="session", autouse=True)
def _forks() -> Iterator[None]:
    with forks():
        yield


@pytest.fixture
def ask(tmp_path):
    return Asker(tmp_path)


@pytest.fixture
def advised(ask):
    return ask.advised


@pytest.fixture
def plan(tmp_path):
    return Planner(tmp_path)


@pytest.fixture
def discovered(tmp_path):
    return Discovered(tmp_path)


@pytest.fixture
def few_orders(monkeypatch):
    """For a property that must hold in any order of placement, and is not about the search for a verdict."""
    monkeypatch.setattr("exporter.trials.verdict._MOST_ORDERS", 4)


@pytest.fixture(scope="session")
def worker_control_plane() -> Iterator[ControlPlane]:
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def control_plane(worker_control_plane: ControlPlane) -> Iterator[ControlPlane]:
    """This worker's control plane, empty but for any CustomResourceDefinition that an earlier test installed."""
    yield worker_control_plane
    worker_control_plane.wipe()


def _starter(program: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(program(*arguments, **options))


@pytest.fixture
def start_control_plane() -> Iterator[Callable[..., ControlPlane]]:
    """Starts a private control plane, for a test that needs its own flags, an outage, or no CRD."""
    yield from _starter(ControlPlane)


@pytest.fixture
def start_exporter() -> Iterator[Callable[..., Exporter]]:
    """Starts `capacity-exporter serve` with the given arguments."""
    yield from _starter(Exporter)


@pytest.fixture
def start_prometheus() -> Iterator[Callable[..., Prometheus]]:
    """Starts Prometheus with the given targets and rule files."""
    yield from _starter(Prometheus)
