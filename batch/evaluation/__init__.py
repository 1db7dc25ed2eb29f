"""Offline accuracy, measured through the same model code that serves."""
