import sys

from ipr_mlflow.tracking.coverage import opening_example

n_rows, seed = map(int, sys.argv[1:])
print("\n".join(opening_example(n_rows, seed).summary))
