"""Getting a model's weights onto this machine, in a form that the embedded engine loads quickly."""
