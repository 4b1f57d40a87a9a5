"""Reading an agent's definition."""
