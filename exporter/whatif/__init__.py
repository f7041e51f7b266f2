"""Questions that are sequences of moves on a snapshot: preemption, a lost domain, added nodes."""
