"""A streaming recommender for sites that run Kafka, Spark, Hive and HBase."""
