"""One log on standard error, for our records and the libraries' alike."""

from __future__ import annotations

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from exporter.cli.printing import is_colour_allowed
from exporter.model.errors import printable
from exporter.model.redaction import redacted


def _error_in_one_line(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Shorten a library's traceback to its last line, which says all that matters of a refused connection."""
    if error := event.pop("exc_info", None):
        event["error"] = redacted(repr(error[1]))[:300]
    return event


def _without_credentials(_logger: WrappedLogger, _method: str, line: Any) -> str:
    return redacted(line)


def _escaped(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """The console renderer escapes every field but the message."""
    return {**event, "event": printable(str(event["event"]))}


def configure(level: str, log_format: str) -> None:
    shared: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    on_terminal = sys.stderr.isatty()
    rendering: list[Processor] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    if log_format == "text" or (log_format == "auto" and on_terminal):
        plain = structlog.dev.plain_traceback
        colours = on_terminal and is_colour_allowed()
        console = structlog.dev.ConsoleRenderer(colors=colours, repr_native_str=True, exception_formatter=plain)
        rendering = [_escaped, console]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*shared, structlog.stdlib.ExtraAdder(["k8s_ref"]), _error_in_one_line],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering, _without_credentials],
        )
    )
    wanted = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[handler], level=max(wanted, logging.WARNING), force=True)
    logging.captureWarnings(True)
    logging.getLogger("exporter").setLevel(wanted)
    if wanted == logging.DEBUG:  # kopf logs a line per event at INFO, and whole objects at DEBUG
        logging.getLogger("kopf").setLevel(logging.INFO)


def configure_for_one_answer() -> None:
    """Log only faults of ours, for a command that answers once."""
    console = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(
        processors=[_escaped, console, _without_credentials],
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
