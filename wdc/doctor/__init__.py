"""What this machine or cluster can do, tried for real. Importing this package imports neither Ray nor MLflow."""
