"""Where the examples of a source and their labels lie. Nothing here decodes an example."""
