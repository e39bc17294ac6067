"""Models, and the methods that turn them into Variables."""
