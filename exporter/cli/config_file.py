"""--config: a file that gives the defaults of any options, so that several commands can share them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import click

from exporter.cli.setting import FILE, setting
from exporter.model.errors import InputError, shown
from exporter.model.words import did_you_mean

_PATH = "config_file"
_NOT_IN_A_FILE = ("config", "help")
# These mean something else than in the other commands, so only the command's own section may set them.
_ONLY_IN_SECTION = {("snapshot", "output")}


def _options_of(command: click.Command) -> dict[str, click.Option]:
    options = (param for param in command.params if isinstance(param, click.Option))
    return {key: option for option in options if (key := _key_of(option)) not in _NOT_IN_A_FILE}


def _key_of(option: click.Parameter) -> str:
    return option.opts[-1].removeprefix("--")


def _check_keys(settings: Mapping[str, object], known: list[str], owner: str) -> None:
    for key in settings:
        if key not in known:
            advice = did_you_mean(key.lstrip("-"), known, otherwise="a key is an option's long name without the dashes")
            raise InputError(f"{shown(key)} is not an option of {owner}{advice}")


def _settings_for(name: str, commands: Mapping[str, click.Command], settings: dict[str, Any]) -> dict[str, object]:
    """Return the file's values for one command. The other commands' keys are checked too, so a slip shows at once."""
    every_key = [key for command in commands.values() for key in _options_of(command)]
    _check_keys(settings, [*every_key, *commands], "any command")
    for command_name, command in commands.items():
        section = settings.get(command_name) or {}
        if not isinstance(section, dict):
            raise InputError(f"{command_name}: expected a map of that command's options, and got {shown(section)}")
        _check_keys(section, list(_options_of(command)), command_name)
    shared = {key: value for key, value in settings.items() if (name, key) not in _ONLY_IN_SECTION}
    return shared | (settings.get(name) or {})


def _as_typed(option: click.Option, value: object, folder: Path) -> str:
    """Return one value as it would be typed on the command line."""
    if isinstance(value, (list, dict)) or value is None:
        raise InputError(f"{_key_of(option)}: expected a single value, and got {shown(value)}")
    is_lossy = isinstance(value, float) and not isinstance(option.type, click.FloatRange)  # 1.40 is read as 1.4
    if is_lossy or (isinstance(value, bool) and not option.is_flag):
        raise InputError(f"{_key_of(option)}: YAML reads this value as {shown(value)}; if it is text, put it in quotes")
    if option.type is not FILE or value in ("", "-"):
        return str(value)
    paths = str(value).split(os.pathsep) if _key_of(option) == "kubeconfig" else [str(value)]
    return os.pathsep.join(str(folder / os.path.expanduser(path)) for path in paths)  # noqa: PTH111 (it never raises)


def _default(option: click.Option, value: object, folder: Path) -> str | list[str]:
    if not option.multiple:
        return _as_typed(option, value, folder)
    if isinstance(value, dict) and _key_of(option) == "feature-gates":  # as kubeadm and the chart write them
        value = [f"{name}={is_on}" for name, is_on in value.items()]
    return [_as_typed(option, entry, folder) for entry in (value if isinstance(value, list) else [value])]


def _load(context: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path is None or context.resilient_parsing:
        return
    from exporter.files.settings import read_settings

    if Path(path).is_dir():
        raise InputError(f"--config: expected a file, and {shown(path)} is a folder")
    settings, options = read_settings(path), _options_of(context.command)
    commands = cast(click.Group, context.find_root().command).commands
    try:
        values = _settings_for(context.command.name or "", commands, settings)
        context.default_map = {
            option.name: _default(option, values[key], Path(path).parent)
            for key, option in options.items()
            if values.get(key) is not None
        }
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    context.meta[_PATH] = path


def place_in_file(context: click.Context, option: click.Parameter) -> str | None:
    """Return "FILE: KEY" if the option's value came from --config."""
    is_from_file = context.get_parameter_source(option.name) is click.ParameterSource.DEFAULT_MAP
    return f"{context.meta[_PATH]}: {_key_of(option)}" if is_from_file else None


config_file_option = setting(
    "--config",
    "config_file",
    type=FILE,
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Read options from this YAML file, which maps their names to values, as in 'count-on: [Autoscaler]'.",
)
