"""Writes a run in the formats that other tools load."""
