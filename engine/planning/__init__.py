"""Planners decide what each resident does, and when."""
