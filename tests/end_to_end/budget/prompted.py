"""`capacity-exporter`, which evaluates its scenarios at the first SIGUSR1, and the peak again at each later one.

By itself a slow one rests at least ten times as long as it took, and is then evaluated though no test waits for it.
"""

import signal
import threading

from exporter.cli.main import main
from exporter.controller import scenario_work
from exporter.discover.peak import PEAK_SCENARIO

_asked = threading.Event()


class _Prompted(scenario_work.ScenarioWork):
    _was_asked = False

    def take_turn(self, **options):
        # One that is under way may be about the cluster as it was.
        if _asked.is_set() and not self._running and (peak := self._entries.get(PEAK_SCENARIO.name)):
            _asked.clear()
            peak.due_at, self._was_asked = 0, True
        return self._was_asked and super().take_turn(**options)


if __name__ == "__main__":
    for share in ("_SHARE", "_BACKGROUND_SHARE"):  # so that each rests for a third of --max-staleness
        assert hasattr(scenario_work, share)
        setattr(scenario_work, share, 1e-9)
    scenario_work.ScenarioWork = _Prompted  # before the loop imports it
    signal.signal(signal.SIGUSR1, lambda *_: _asked.set())
    main()
