"""What the user declares: the grid, the search space and the objectives, and whether they are fair."""
