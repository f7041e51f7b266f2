"""docs/tutorial.md, carried out step by step in `make sandbox`."""

import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.end_to_end.live.test_kubectl import rows
from tests.support.binaries import binary
from tests.support.exporter import environment
from tests.support.process import Process
from tests.support.sandbox import ROOT
from tests.support.waiting import wait_until
from tests.support.web import answers, fetch

# Commands to type, commands with their output, and the quoted alert, in the order of the page.
STEPS = re.findall(r"^```(sh|console)\n(.*?)^```|^> (.*?)\n\n", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)


def eventually(observe, expected):
    with suppress(TimeoutError):
        wait_until(lambda: observe() == expected)
        return
    assert observe() == expected


class Reader:
    """Someone with a second terminal and a browser."""

    def __init__(self, sandbox, home):
        self._sandbox, printed = sandbox, sandbox.logs()
        self._exports = "\n".join(re.findall(r"export .*", printed))
        self._home = home
        self.kubeconfig, self.alerts, self.page = (
            re.search(pattern, printed)[1] for pattern in ("KUBECONFIG=(.+)", "All alerts +(.+)", "Page +(.+)")
        )

    def types(self, commands):
        script = ["bash", "-ec", f"{self._exports}\n{commands}"]
        return subprocess.check_output(script, env=environment({"HOME": str(self._home)}), text=True)

    def sees(self, line):
        self._sandbox.wait_until(lambda: line in self._sandbox.logs().splitlines(), line)

    def follows(self, kind, block, quote):
        if kind == "sh":
            self.types(block)
        elif kind == "console":
            command, _, table = block.removeprefix("$ ").partition("\n")
            eventually(lambda: rows(self.types(command)), rows(table))
        else:
            self.sees(quote.replace("\n> ", " "))
            assert answers(self.alerts)
            assert "tutorial/api" in fetch(f"{self.page}?search=tutorial/api").data.decode()
            assert "kubectl uncordon worker-c3" in fetch(f"{self.page}probes/tutorial/api").data.decode()


def test_the_tutorial_goes_from_nothing_to_a_firing_alert_and_back(tmp_path):
    for program in "kubectl", "kube-apiserver", "etcd", "prometheus":
        binary(program)  # here, so that a platform without them skips
    assert STEPS[0][1] == "make sandbox\n"
    assert [bool(quote) for _, _, quote in STEPS].count(True) == 1
    module = re.search(r"^sandbox:.*\n\t\$\(BIN\)/python -m (\S+)$", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    sandbox = Process([sys.executable, "-m", module], tmp_path / "log", environment({"PYTHONPATH": str(ROOT)}))
    try:
        sandbox.wait_until(lambda: "Ctrl-C" in sandbox.logs(), "the sandbox to start", timeout=180)
        reader = Reader(sandbox, tmp_path)
        for step in STEPS[1:]:
            reader.follows(*step)
        reader.sees("RESOLVED CapacityProbeHeadroomLow in tutorial")
        assert "shop/deployment/web" in reader.types("capacity-exporter check --all -n shop")
    finally:
        status = sandbox.stop(signal.SIGINT)
    assert status == 0
    assert not answers(reader.alerts)
    assert not Path(reader.kubeconfig).exists()
