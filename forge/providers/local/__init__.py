"""A model that runs in this process, and getting its weights onto this machine."""
