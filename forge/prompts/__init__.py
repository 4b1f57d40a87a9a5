"""Everything that Forge says to a model."""
