"""Reading tables, writing predictions, and the built-in data sets."""
