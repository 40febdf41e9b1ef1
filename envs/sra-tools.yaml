channels:
  - conda-forge
  - bioconda
  - nodefaults
dependencies:
  - sra-tools=3.4.1
