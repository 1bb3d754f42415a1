# `make site` builds from a copy in build/site-source, where docs/*.md are articles.
destination: ../site
template:
  bootstrap: 5

# Each of these would look the package up on CRAN, where it is not.
home:
  sidebar: false
news:
  cran_dates: false

navbar:
  components:
    articles:
      text: Guides
      menu:
        - { text: Bringing a model, href: articles/models.html }
        - { text: Working with text, href: articles/text.html }
        - { text: Working with images, href: articles/images.html }
        - { text: Training a model, href: articles/training.html }
        - { text: Serving predictions, href: articles/serving.html }
        - { text: Scoring large data, href: articles/large-data.html }
        - { text: Training and predicting on EC2, href: articles/ec2.html }
        - text: "---"
        - { text: All pages, href: articles/index.html }

articles:
  - title: Guides
    desc: One for each job, with code to copy.
    contents: [ferry, models, text, images, training, serving, large-data, ec2]
  - title: In depth
    desc: What ferry supports, its limits and its figures, and how it works.
    contents:
      - starts_with("docs/")

reference:
  - title: Get a model
    desc: From a file, from Hugging Face, or from a fit in R.
    contents: [ferry_load, ferry_download, as_ferry, ferry-preprocessing, ferry_example]
  - title: Change and save it
    desc: Each gives a new model or a file, and leaves the old model as it was.
    contents: [ferry_annotate, ferry_cut, ferry_quantize, ferry_save]
  - title: Predict
    contents: [predict.ferry_model, augment.ferry_model, ferry_submit, ferry_score, ferry_run]
  - title: Train
    contents: [ferry_train, ferry_mlp, ferry_history, ferry-training-data, ferry_sample]
  - title: See where it runs
    contents: [ferry_status, ferry_devices, ferry_plan]
  - title: Look inside
    contents: [print.ferry_model, tidy.ferry_model, ferry_tokenize, ferry_verify, ferry_profile]
  - title: Errors and settings
    contents: [ferry-conditions, ferry-package]
  - title: Old MXNet scripts
    contents: [mxnet]
