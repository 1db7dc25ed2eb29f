"""Jobs that run and end: rebuild, training, Mahout's jobs, evaluation."""
