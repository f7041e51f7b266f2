"""Messages use real plurals, and one word for one thing."""

import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "exporter"
AVOIDED = re.compile(
    r"\w\(s\)|\b(instances?|stranded|unplaced|failover|spare|slack|mend(ed)?|cure|remed(y|ies)"
    r"|doubts?|guess|leans|no place|without a place|autoscaler's maximum|may not be (listed|read))\b(?! types?)"
)
# The scheduler's and Kueue's messages, cluster-capacity's report, and Longhorn's name for a pod.
QUOTED = re.compile(r"node\(s\) .*|^ pod\(s\)$|instance\(s\)(?= of the pod|$)|instance manager")


def messages(path):
    """Yield the string literals that have several words, other than docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield from [node.value] * (" " in node.value)


def test_no_message_has_an_avoided_word():
    found = {text: path.name for path in PACKAGE.rglob("*.py") for text in messages(path)}
    assert "there is no answer" in found
    assert {text: name for text, name in found.items() if AVOIDED.search(QUOTED.sub("", text))} == {}
