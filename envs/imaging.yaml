# Imaging, feature tables and the report, for `--sdm conda`.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - beautifulsoup4==4.15.0
      - isal==1.9.1
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - nibabel==5.5.0
      - nilearn==0.13.1
      - nipype==1.12.0
      - numpy==2.6.0
      - pandas==3.1.2
      - picsl_greedy==1.4.0.3
      - pillow==13.1.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - scikit-learn==1.10.0
      - scipy==1.18.1
