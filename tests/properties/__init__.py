"""Seeded properties of the engine, with no server. `PROPERTY_SCALE=20 pytest tests/properties` tries 20 times more."""
