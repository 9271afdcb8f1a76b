"""A table to a matrix: the rules for cells, the schema, the encoding and the folds."""
