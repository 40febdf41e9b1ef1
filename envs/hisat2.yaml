channels:
  - conda-forge
  - bioconda
  - nodefaults
dependencies:
  - hisat2=2.2.2
