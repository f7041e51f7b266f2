"""A probe for every workload, with no object to write.

A discovered probe gets a "brief" answer, which has what the verdict needs and no figure per node. A probe is kept until
its workload changes, its admitted pods until a policy changes too, and the nodes' room for pods of one size until the
next snapshot. A property test compares that with a fresh evaluation, through random changes to every input.

After each round, the peak is played as a scenario, and its certain shortfalls are marked on the results (peak.py).
"""
