"""The steps that must call Python: handlers, collectives, and the finding of LAPACK."""
