"""What each release offers, recorded once and never edited, and the tests that later code still offers it."""
