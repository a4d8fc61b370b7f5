"""Runs the code in README.md and docs/."""
