# The dependencies of ../conda.yaml, and torch for the variance networks.
name: ipr-mlflow-networks
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - charset-normalizer>=3.3
      - cloudpickle>=3.0
      - filelock>=3.13
      - jinja2>=3.1.4
      - joblib>=1.4
      - matplotlib>=3.9
      - mlflow>=3.1
      - numpy>=1.26.4
      - openpyxl>=3.1.5
      - optuna>=4.3
      - packaging>=24
      - pandas>=2.2
      - pyarrow>=17
      - scikit-learn>=1.6
      - scipy>=1.13
      - skops>=0.11
      - threadpoolctl>=3.5
      - tqdm>=4.66
      - xgboost>=2.1.4
      - torch>=2.13
