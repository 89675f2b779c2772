"""Encoding on a Ray cluster."""
