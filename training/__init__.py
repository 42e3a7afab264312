"""Draws synthetic scenes and trains the built-in plate detector and reader on them. See models/README.md."""
