"""Writes the dashboards' JSON here, and into the chart, which cannot read files outside itself."""

import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import RowPanel

from grafana import overview, probe

_HERE = Path(__file__).parent
_FOLDERS = (_HERE, _HERE.parent / "deploy" / "chart" / "dashboards")


def files() -> dict[Path, str]:
    """Every generated file's path and content."""
    texts = {f"{module.UID}.json": _encode(module.build()) for module in (overview, probe)}
    return {folder / name: text for folder in _FOLDERS for name, text in texts.items()}


def _encode(builder: Dashboard) -> str:
    dashboard = builder.build()
    top_level = dashboard.panels or []
    in_rows = [panel for row in top_level if isinstance(row, RowPanel) for panel in row.panels]
    for number, panel in enumerate([*top_level, *in_rows], start=1):
        panel.id_val = panel.id_val or number
    for link in dashboard.links or []:
        # The SDK always sets this, to a value that hides the link in a menu.
        link.placement = None  # type: ignore[assignment]
    # A null id makes Grafana find the dashboard by its uid.
    return json.dumps({**dashboard.to_json(), "id": None}, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content)
