"""Plots and labels from plain records, shared by MLflow's runs and the report."""
