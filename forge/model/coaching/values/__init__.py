"""Whether a value in a call was given, or follows from what was given."""
