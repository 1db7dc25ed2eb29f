"""Events, journal files, Hive tables and store tables, each defined once."""
