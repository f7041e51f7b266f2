"""Metrics, HTTP, the page and the reports."""
