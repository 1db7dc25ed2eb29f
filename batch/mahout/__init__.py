"""Mahout's two item-based jobs, with its flags, formats and numbers, on Tandem's kernel and scorer."""
