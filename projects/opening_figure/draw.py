import sys

from ipr_mlflow.papers.comparison.opening_run import opening_example

n_rows, seed = map(int, sys.argv[1:])
print("\n".join(opening_example(n_rows, seed).summary))
