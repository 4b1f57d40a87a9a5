"""From flags, settings and agent files to an agent that is ready to run."""
