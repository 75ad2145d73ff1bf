# Splits, training, evaluation and interpretation, for `--sdm conda`.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - beautifulsoup4==4.15.0
      - numpy==2.6.0
      - optuna==5.1.0
      - pandas==3.1.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - torch==2.15.0
      - torch-geometric==2.8.1
