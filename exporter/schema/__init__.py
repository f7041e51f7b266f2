"""Reads what people write, strictly, and says where it is wrong."""
