"""Fixtures for testing a module on a real local cluster."""
