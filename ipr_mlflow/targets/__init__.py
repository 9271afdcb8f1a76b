"""Several targets: one fitted state for each, and a copula that ties their errors together."""
