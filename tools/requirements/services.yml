# The servers that `make test-services` and `make bench-data` start.
# tools/with-services adds Spark.
name: ferry-services
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server
  - openjdk=17
  - python=3.12
