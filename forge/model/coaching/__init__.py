"""Techniques that help a small model."""
