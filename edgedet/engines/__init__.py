"""Engine builders."""
