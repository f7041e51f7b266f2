"""`python -m tests.released FOLDER` records a release, from a checkout of it. docs/contributing.md says when."""

import sys
from pathlib import Path

from tests.released.answers import answers
from tests.released.surface import surface

folder = Path(sys.argv[1]).resolve()
for name, record in (("surface.txt", surface), ("answers.txt", answers)):
    (folder / name).write_text("".join(f"{line}\n" for line in sorted(record(folder))))
