# The servers that `make test-services` and `make bench-data` start.
name: ferry-services
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server
  - openjdk=17
  - pyspark=3.5
