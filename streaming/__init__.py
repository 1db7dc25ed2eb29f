"""The long-running queries and their commit protocols."""
