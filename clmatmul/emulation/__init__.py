"""float32 and float64 products from products of narrower types. See docs/emulation.md."""
