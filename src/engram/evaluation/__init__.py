"""Backtests and their baselines."""
