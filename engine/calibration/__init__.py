"""Fits habits and movement to a sample of real days."""
