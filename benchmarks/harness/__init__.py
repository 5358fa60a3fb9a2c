"""Runs races, keeps their times, and reports them. What is raced is in `races`."""
