"""Stored conversations: the format, the writer and the databases."""
