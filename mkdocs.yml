site_name: ipr-mlflow
site_description: How far off each prediction of a regression model is likely to be
use_directory_urls: false  # so that the built site opens from a folder
exclude_docs: refresh.py

theme:
  name: material
  font: false  # nothing is fetched from other hosts
  features: [navigation.sections, content.code.copy]

markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true

nav:
  - index.md
  - Learn: [tutorial.md, concepts.md]
  - How to:
      - data.md
      - commands.md
      - report.md
      - python.md
      - attach.md
      - decisions.md
      - targets.md
      - forecasts.md
      - serving.md
      - production.md
      - monitoring.md
      - updating.md
      - tuning.md
      - compare.md
      - networks.md
  - Methods:
      - methods/auto.md
      - methods/distribution.md
      - methods/new-rows.md
      - methods/totals.md
      - methods/scenarios.md
      - methods/forecasts.md
      - methods/tuning.md
      - methods/judging.md
      - methods/promotion.md
      - methods/alarm.md
      - methods/updating.md
      - methods/wrong-labels.md
      - methods/comparison.md
  - Look up:
      - reference.md
      - api.md
      - cells.md
      - datasets.md
      - privacy.md
      - stores.md
      - format.md
      - development.md
  - Results:
      - results/accuracy.md
      - results/truth.md
      - results/new-rows.md
      - results/decisions.md
      - results/targets.md
      - results/drift.md
      - results/alarm.md
      - results/forecasts.md
      - results/tuning.md
      - results/speed.md
      - results/comparison.md
      - results/networks.md
