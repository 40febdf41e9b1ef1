channels:
  - conda-forge
  - bioconda
  - nodefaults
dependencies:
  - salmon=1.10.3
