"""The state of a cluster, kept up to date object by object, and the immutable snapshots taken of it."""
