# An encoder turns one kind of users' data into arrays. A model keeps only the
# encoder's settings, as the annotation of the same name.

# In the order in which they are offered the data. Each has a function that
# checks its settings, and one that makes the encoder from them.
encoder_table <- function() {
  list(
    recipe = list(read = read_recipe, make = recipe_encoder),
    sparse = list(read = read_sparse, make = sparse_encoder),
    design = list(read = read_design, make = formula_encoder),
    image = list(read = read_image_settings, make = image_encoder),
    text = list(read = read_text_settings, make = text_encoder),
    features = list(read = read_features, make = columns_encoder)
  )
}

# The array encoder needs no settings, and takes what the others leave.
encoders_of <- function(annotations) {
  table <- encoder_table()
  table <- table[names(table) %in% names(annotations)]
  own <- Map(\(row, x) row$make(x), table, annotations[names(table)])
  c(own, list(array = array_encoder()))
}

# For data in memory:
#   takes(data)    whether this encoder is the one for them. If it is absent,
#                  the encoder takes any data
#   encode(data, input, task)  an array, as R/encode.R describes. A row with NA
#                  in it is answered with NA
#   encode_all(data, inputs, task)  for an encoder that feeds all the inputs at
#                  once, in place of those two: the arrays, or else NULL
#   example_shape  given only if the arrays are much larger than the data, so
#                  that they must be made a few rows at a time
#   by_row(data, input, task)  for such an encoder, the data as a vector with an
#                  element for each row. The encoder takes any part of that too
#
# For the files that ferry_score() reads:
#   feed(shard, others, inputs, task)  NULL if the shard is not for this
#                  encoder. Otherwise the columns to read as `inputs`, which of
#                  them are `labels`, and whatever encode_span() needs. `others`
#                  are the names to `keep`, and those of the `partitions`
#   encode_span(span, feed, inputs, task)  the arrays for some rows, as
#                  new_span() describes them
#   is_in_place    whether those arrays point into arrow's memory. The span then
#                  has a batch for the bridge, and not a table
#
# For the model:
#   columns()      the columns that it needs by name, if it has such
#   check(example, task)  gives an error unless it suits one example's shape
#   describe()     lines for print(), named by their labels
#   requires()     the features that a file's reader must know (docs/format.md)
#   packages       that it needs
#   is_exported    whether its settings go into an ONNX file
new_encoder <- function(
  encode,
  feed,
  encode_span,
  takes = NULL,
  encode_all = NULL,
  example_shape = NULL,
  by_row = \(data, input, task) data,
  is_in_place = FALSE,
  columns = NULL,
  check = \(example, task) NULL,
  describe = \() NULL,
  requires = \() NULL,
  packages = NULL,
  is_exported = TRUE
) {
  mget(names(formals(new_encoder)))
}

encoder_for <- function(data, input) {
  for (encoder in input$encoders) {
    if (is.null(encoder$takes) || encoder$takes(data)) {
      return(encoder)
    }
  }
}

# What all of a model's encoders have for one field, joined.
ask_encoders <- function(annotations, field) {
  value_of <- function(encoder) {
    value <- encoder[[field]]
    if (is.function(value)) value() else value
  }
  unlist(lapply(unname(encoders_of(annotations)), value_of))
}
