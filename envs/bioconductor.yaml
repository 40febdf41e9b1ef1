channels:
  - conda-forge
  - bioconda
  - nodefaults
dependencies:
  - bioconductor-deseq2>=1.38
  - bioconductor-edger>=3.40
