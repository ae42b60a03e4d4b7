"""Pages and tables to share."""
