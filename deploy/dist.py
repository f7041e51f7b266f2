"""Packs the chart and a single install.yaml for `make dist`. Needs helm on PATH."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import click
import yaml

from deploy.generate import CHART, DEPLOY, HEADER, NAME, VERSION, render

_IMAGE = re.compile(
    r"(?P<repository>([a-z0-9.-]+:\d+/)?[a-z0-9][a-z0-9._/-]*)(:(?P<tag>\w[\w.-]*))?(@(?P<digest>sha256:[0-9a-f]{64}))?"
)
_INSTALL_HEADER = f"""\
# {NAME} {VERSION}, with the chart's defaults. To install it and have it watch every workload, run:
#   kubectl apply -f install.yaml
#   kubectl -n {NAME} set env deployment/{NAME} CAPACITY_EXPORTER_DISCOVER=true
"""


def _image_values(_context: click.Context, _option: click.Parameter, image: str) -> dict[str, str]:
    if not (match := _IMAGE.fullmatch(image or NAME)):
        raise click.BadParameter(f"expected a name in lower case, such as registry.example.com/{NAME}:{VERSION}")
    return match.groupdict("")


def _repository(_context: click.Context, _option: click.Parameter, address: str) -> str:
    if address and not re.fullmatch(r"https://[\w.:/-]+", address):
        raise click.BadParameter(f"expected an address such as https://github.com/OWNER/{NAME}")
    return address.removesuffix("/").removesuffix(".git")


def _with_defaults(values: str, defaults: dict[str, str]) -> str:
    """Change second-level keys of values.yaml as text, so that `helm show values` still prints the comments."""
    for key, value in defaults.items():
        values, found = re.subn(rf"^  {key}: .*", f"  {key}: {json.dumps(value)}", values, flags=re.MULTILINE)
        if found != 1:
            raise ValueError(f"values.yaml has the key {key} {found} times")
    return values


def _pack_chart(folder: Path, image: dict[str, str], repository: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        chart = shutil.copytree(CHART, Path(scratch, NAME))
        shutil.copy(DEPLOY.parent / "LICENSE", chart)
        defaults = dict(image)
        if repository:
            defaults["runbookUrl"] = f"{repository}/blob/v{VERSION}/docs/alerts.md"
            with (chart / "Chart.yaml").open("a") as description:
                yaml.safe_dump({"home": repository, "sources": [f"{repository}/tree/v{VERSION}"]}, description)
        (chart / "values.yaml").write_text(_with_defaults((chart / "values.yaml").read_text(), defaults))
        subprocess.run(["helm", "package", chart, "--destination", folder], check=True)


def _install_yaml(image: dict[str, str]) -> str:
    """What `kubectl apply -k deploy` installs, with this image."""
    names = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())["resources"]
    texts = {name: (DEPLOY / name).read_text().removeprefix(HEADER) for name in names}
    texts["deployment.yaml"] = render("deployment.yaml", *(f"image.{key}={value}" for key, value in image.items()))
    return _INSTALL_HEADER + "---\n".join(texts.values())


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--image", default="", callback=_image_values, help="The image. Its tag defaults to the version.")
@click.option("--repository", default="", callback=_repository, help="The GitHub repository that the chart links to.")
def main(folder: Path, image: dict[str, str], repository: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _pack_chart(folder, image, repository)
    (folder / "install.yaml").write_text(_install_yaml(image))


if __name__ == "__main__":
    main()
