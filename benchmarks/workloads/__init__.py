"""The programs that are raced. None of them knows of hlite or of the harness."""
