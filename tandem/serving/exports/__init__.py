"""Writing out what a site has stored."""
