# Arrow's types, as far as ferry must tell them apart or change them. This runs
# in a reader.

# arrow's R package crashes on the extension types of its own C++ library.
# Without them, a column has the type that it is stored as, and its field's
# metadata still names the extension.
forget_extension_types <- function() {
  names <- c(
    "bool8",
    "fixed_shape_tensor",
    "json",
    "opaque",
    "parquet.variant",
    "uuid",
    "variable_shape_tensor"
  )
  remembered("extension types", {
    # Older releases do not have them all.
    lapply(paste0("arrow.", names), \(name) {
      try(arrow::unregister_extension_type(name), silent = TRUE)
    })
  })
}

# arrow takes half a millisecond to make each R object, so its types are looked
# at through the bridge.
fields_of <- function(schema) schema_fields(schema$export_to_c)

# A field's form holds the parameters of its tensors, as JSON.
are_permuted <- function(forms) {
  stated <- '"permutation"\\s*:\\s*\\[([^]]*)'
  moves_axes <- function(found) {
    is.unsorted(strtoi(trimws(strsplit(found[[2]], ",")[[1]]))) %in% TRUE
  }
  is_stated <- grepl(stated, forms)
  found <- regmatches(forms[is_stated], regexec(stated, forms[is_stated]))
  replace(is_stated, is_stated, vapply(found, moves_axes, NA))
}

# As src/data/schema.h has them.
retypings <- c(
  "without_views",
  "without_extensions",
  "with_wide_codes",
  "as_readable"
)

retyped <- function(schema, how) {
  address <- schema_retyped(schema$export_to_c, match(how, retypings) - 1L)
  if (is.null(address)) schema else arrow::Schema$import_from_c(address)
}

cast_table <- function(table, how) {
  old <- table$schema
  new <- retyped(old, how)
  if (identical(new, old)) table else table$cast(new)
}

with_column <- function(table, i, column) {
  table$SetColumn(i - 1, arrow::field(names(table)[[i]], column$type), column)
}

is_list_type <- function(type) {
  grepl("^(large_|fixed_size_)?list(_view)?<", type$ToString())
}

is_binary_type <- function(type) {
  type$id %in% c(arrow::Type$BINARY, arrow::Type$LARGE_BINARY)
}

is_text_type <- function(type) {
  grepl("^(dictionary<values=)?(large_)?string", type$ToString())
}

# NULL if the values do not fit the type.
cast_or_null <- function(column, type) {
  tryCatch(column$cast(type), error = \(error) NULL)
}

# A copy of a table or a column, with each column in one piece.
in_one_piece <- function(x, rows) x$Take(seq_len(rows) - 1L)
