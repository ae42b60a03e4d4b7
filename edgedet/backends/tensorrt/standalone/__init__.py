"""What `edgedet bundle` copies to a board. It runs there, on Python 3.6, and edgedet never imports it."""
