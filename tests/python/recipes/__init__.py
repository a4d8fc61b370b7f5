"""The examples for speech and detection, in short forms."""
