"""Real programs on loopback, for the tests, the conformance run and the sandbox."""
