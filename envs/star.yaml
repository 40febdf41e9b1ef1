channels:
  - conda-forge
  - bioconda
  - nodefaults
dependencies:
  - star=2.7.11b
