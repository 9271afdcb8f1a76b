"""What each verb does, from its rows to its run."""
