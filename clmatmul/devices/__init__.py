"""Finding devices and describing them."""
