"""The state of a cluster, kept up to date object by object, and the immutable snapshots taken of it.

Responses are decoded from raw bytes by msgspec, because the client's model classes cost too much time and memory for
pods. Names, label sets and shapes are held once, and released with their last pod. A Pending pod is a row on no node.
Other kinds stay packed until they are asked for. A snapshot shares whatever has not changed since the last one.

A WhatIf can add, remove, cordon and lose nodes, and create, evict and bind pods. The result is an ordinary snapshot,
so no filter knows of what-ifs. A property test compares it with a state that is built afresh from the same objects.

Devices (devices/) are indexed once for each change of a slice. Each node's devices are then posed as a problem without
their names, and the scheduler's search is replayed once for each distinct problem.
"""
