# The dependencies of ../conda.yaml, and torch for the variance networks.
name: ipr-mlflow-networks
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - chardet>=7.7
      - cloudpickle>=3.1.3
      - duckdb>=2.0.1
      - filelock>=4.7
      - jinja2>=3.1.6
      - joblib>=1.6
      - matplotlib>=3.11.2
      - mlflow>=3.18.2
      - numpy>=2.4.6
      - openpyxl>=3.1.5
      - optuna>=5.1
      - packaging>=25
      - pandas>=2.3.3
      - pyarrow>=26
      - scikit-learn>=1.9.1
      - scipy>=1.17.1
      - skops>=0.16
      - threadpoolctl>=3.8
      - tqdm>=4.70
      - xgboost>=3.2
      - torch>=2.13
