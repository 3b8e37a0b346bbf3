"""Runs conversations against language-model servers. Knows nothing about mobility."""
