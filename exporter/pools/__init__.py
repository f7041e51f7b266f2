"""Node pools: what an autoscaler may still add, and how many more pods that would hold."""
