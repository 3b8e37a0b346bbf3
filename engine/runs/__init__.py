"""Runs a job from inputs to a run folder, and opens run folders."""
