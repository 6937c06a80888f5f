"""From a product to kernel launches. Nothing here needs a live device."""
