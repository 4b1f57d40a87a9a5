"""The layer around a provider: structured requests in, whole replies out."""
