"""Why pods are Pending, whether the scheduler agrees with us, and what would place them."""
