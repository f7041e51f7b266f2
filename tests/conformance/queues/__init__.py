"""Random queues and jobs, answered by `check` and by the real Kueue, job controller and scheduler."""
