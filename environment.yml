# R and every tool that `make test` needs. tools/with-r builds it when the R on
# the PATH will not do.
name: ferry
channels:
  - conda-forge
  - nodefaults
dependencies:
  - r-base=4.5
  - r-cli
  - r-generics
  - r-rapidjsonr
  - r-rcpp
  - r-rcpparmadillo
  - r-rlang
  # Tests, checks and documentation
  - catch2
  - ccache
  - cmake
  - make
  - pandoc
  - qpdf
  - r-arrow
  - r-bit64
  - r-callr
  - r-curl
  - r-data.table
  # sparklyr 1.9 cannot read the SQL of 2.6.
  - r-dbplyr=2.5
  - r-future
  - r-jpeg
  - r-jsonlite
  - r-knitr
  - r-later
  - r-lintr=3.3
  - r-magick
  - r-mirai
  - r-neuralnet
  - r-nnet
  - r-plumber
  - r-png
  - r-processx
  - r-promises
  - r-ps
  - r-rmarkdown
  - r-roxygen2
  - r-shiny
  - r-sparklyr
  - r-testthat
  - r-tibble
  - r-websocket
  - r-withr
  # The libraries whose models as_ferry() takes, and those that call predict()
  - r-caret
  - r-dalex
  - r-glmnet
  - r-lightgbm
  - r-parsnip
  - r-ranger
  - r-recipes
  - r-splines2
  - r-terra
  - r-tune
  - r-workflows
  - r-xgboost
