"""The log of labels that arrive after fitting, and the drift that is read from it."""
