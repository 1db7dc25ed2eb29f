"""The mathematics. Nothing here knows of Spark or does I/O."""
