"""Residents: their profiles, households and homes."""
