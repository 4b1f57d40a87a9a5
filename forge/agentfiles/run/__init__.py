"""Running an agent's definition."""
