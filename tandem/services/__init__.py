"""Real Kafka and HBase on loopback, for trials and tests."""
