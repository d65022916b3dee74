"""Where trials run: Ray, its nodes and the workers. No other package imports Ray."""
