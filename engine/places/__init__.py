"""A city's places, and the gravity model that picks among them."""
