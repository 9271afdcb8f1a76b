"""How a row differs from training, and the doubt that this earns."""
