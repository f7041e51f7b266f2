"""The questions beyond the plain count, asked as users ask them: through `check`, and through a probe's status."""
