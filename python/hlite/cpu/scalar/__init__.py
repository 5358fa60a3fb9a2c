"""Scalar programs: comparators, combiners and loops of tiny values."""
