"""The command line: flags, logging and wiring."""
