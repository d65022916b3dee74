"""The `wdc` command: argument parsing and display only."""
