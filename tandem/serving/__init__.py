"""Reading the model: lists, status, the HTTP API and the dashboard. Nothing here starts a JVM."""
