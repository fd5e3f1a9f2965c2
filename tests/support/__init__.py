"""Fixtures and functions that several test packages share."""
