"""Generate the daily movements of a city's whole population."""
