"""The penlight command, run as a user runs it."""
