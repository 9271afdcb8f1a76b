import sys

from ipr_mlflow.cli import main

if __name__ == "__main__":
    sys.exit(main())
