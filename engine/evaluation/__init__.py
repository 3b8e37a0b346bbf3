"""Scores and audits generated days."""
