"""The `topyro` command."""
