"""Prints a command's answer for `-o json` and `-o yaml`."""

from __future__ import annotations

import json

import click
import yaml


def print_data(data: object, output: str) -> None:
    text = json.dumps(data, indent=2)
    # By way of JSON, since YAML would write shared values as aliases.
    click.echo(text if output == "json" else yaml.safe_dump(json.loads(text), sort_keys=False).rstrip())
