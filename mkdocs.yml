site_name: ipr-mlflow
site_description: How far off each prediction of a regression model is likely to be
use_directory_urls: false  # so that the site also opens from disk
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # the site fetches nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Home: index.md
      - tutorial.md
      - concepts.md
  - How to:
      - data.md
      - commands.md
      - python.md
      - tuning.md
      - report.md
      - decisions.md
      - serving.md
      - production.md
      - compare.md
      - networks.md
  - Reference:
      - reference.md
      - api.md
      - auto.md
      - format.md
      - development.md
  - Results:
      - benchmarks.md
      - results/accuracy.md
      - results/decisions.md
      - results/drift.md
      - results/speed.md
      - results/comparison.md
      - results/networks.md
