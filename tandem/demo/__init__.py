"""A generated news site, to see Tandem work without any service."""
