"""What training looked like: ranges, familiar regions, seen rows and histograms."""
