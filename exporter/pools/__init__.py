"""Node pools: what an autoscaler may still add, and how many more pods that would hold.

Each source fills one model (pool.py) with members, node templates, limits and a state. A count then has four steps:

1. autoscaler.py and starting.py prepare the snapshot, with spare rows for new nodes' DaemonSet and static pods.
2. scale_up.py adds the nodes that are on order, and then nodes for the Pending pods.
3. allocation.py and buying.py turn what the limits leave into nodes.
4. outlook.py runs the filters once more, and explainer.py names what stops the next copy.

No node is cloned for a count. The snapshot gets two "samples" of each template, and fit/samples.py repeats the rules
that come out. A "market" is a pool that chooses a type for each node, as a NodePool does. Its templates leave the type
open, and worst_pace.py searches the types for the purchases that give the fewest copies.
"""
