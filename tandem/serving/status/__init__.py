"""How a site is doing: its status, its health and its metrics."""
