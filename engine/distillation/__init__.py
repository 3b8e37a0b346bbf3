"""Teaches a small model the answers of a large one."""
