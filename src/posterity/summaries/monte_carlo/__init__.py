"""Summaries from draws."""
