"""From one file to one array."""
