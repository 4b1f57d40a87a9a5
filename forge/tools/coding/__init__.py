"""The file, search and shell tools."""
