"""The agent: its public class, its loop, its session and its running turn."""
