"""Takes any form of a model to a running engine: choose, build, cache and bundle."""
