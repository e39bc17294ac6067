"""The methods that turn a Model into a Fit."""
