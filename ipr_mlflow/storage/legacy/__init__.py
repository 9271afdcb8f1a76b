"""Everything that only models of older formats use."""
