# docs/ holds the manual's own pages, so the site goes elsewhere.
destination: build/site
template:
  bootstrap: 5

articles:
  - title: Guides
    navbar: ~
    contents: [ferry, pretrained, models, training, ec2, large-data]

reference:
  - title: Load and save
    contents: [ferry_load, ferry_download, as_ferry, ferry-preprocessing, ferry_annotate, ferry_cut, ferry_quantize, ferry_save, ferry_example]
  - title: Predict
    contents: [predict.ferry_model, augment.ferry_model, ferry_submit, ferry_score, ferry_run]
  - title: Train
    contents: [ferry_train, ferry-training-data, ferry_history, ferry_mlp, ferry_sample]
  - title: Devices and workers
    contents: [ferry_status, ferry_devices, ferry_plan]
  - title: Look inside
    contents: [print.ferry_model, tidy.ferry_model, ferry_verify, ferry_profile, ferry_tokenize]
  - title: Errors and settings
    contents: [ferry-conditions, ferry-package]
  - title: MXNet scripts
    contents: [mxnet]
