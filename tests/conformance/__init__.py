"""The differential test: the product against the real kube-scheduler. docs/accuracy.md has the method."""
