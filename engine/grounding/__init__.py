"""Turns plans into stays: places, travel modes and clock times."""
