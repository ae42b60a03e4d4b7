"""What runs on a board's own Python, 3.6 or later, with nothing but JetPack. `--host` and kits both use it."""
