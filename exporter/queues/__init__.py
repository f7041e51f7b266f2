"""Batch queues and gangs: whether a queue would admit a job, and which pods are placed together or not at all.

`jobs.py` says what one job of a workload consists of. `admission.py` admits copies of it as Kueue would, from the
quota (`quota_tree.py`), the flavors (`flavors.py`), preemption and topology. `volcano.py` does the same for a Volcano
queue. Whether the admitted pods then get nodes is for a trial to say. `waiting.py` says whether each job of the
cluster waits its turn, can never start, or is stuck.
"""
