"""The gravity rule as the plain formula, slow and obvious, for the kernel to be checked against."""

import numpy as np


def great_circle_km(lon_a, lat_a, lon_b, lat_b):
    lon_a, lat_a, lon_b, lat_b = map(np.radians, (lon_a, lat_a, lon_b, lat_b))
    half_chord = (
        np.sin((lat_b - lat_a) / 2) ** 2 + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_b - lon_a) / 2) ** 2
    )
    return 2 * 6371.0088 * np.arcsin(np.sqrt(half_chord))


def gravity_probabilities(lon, lat, weight, origin, gravity, excluded=None):
    km = great_circle_km(*origin, lon, lat)
    if excluded is not None:
        km[excluded] = np.inf
    near = km < gravity.radius_km
    probabilities = np.zeros(len(km))
    if not near.any():
        probabilities[km.argmin()] = 1
        return probabilities
    ring = km[near].astype(int)
    area = np.pi * (np.minimum(ring + 1, gravity.radius_km) ** 2 - ring**2)
    density = np.bincount(ring, weight[near])[ring] / area
    decay = np.maximum(km[near] + gravity.offset_km, 0.001) ** -gravity.exponent
    probabilities[near] = weight[near] * density * decay
    return probabilities / probabilities.sum()
