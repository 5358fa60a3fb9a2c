"""The StableHLO reader. `parser` turns text into operations, and `converter` those into the IR."""
