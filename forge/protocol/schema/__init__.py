"""All handling of JSON Schema."""
