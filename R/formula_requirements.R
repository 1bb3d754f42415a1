# What a formula needs that ferry 0.1.0 lacks, and would misread. docs/format.md
# defines the names, and src/formats/ferry/features.cpp lists those it knows.

function_requirements <- c(
  addNA = "formula.missing",
  bs = "formula.splines",
  cbind = "formula.matrices",
  cut = "formula.intervals",
  is.na = "formula.missing",
  ns = "formula.splines"
)

design_requirements <- function(design) {
  of_variable <- function(variable) {
    c(
      if (is_category(variable)) "formula.categories",
      if (is_date_variable(variable)) "formula.dates",
      if (!is.null(variable[["na_level"]])) "formula.missing",
      expression_requirements(variable$expression)
    )
  }
  parts <- unlist(design[["terms"]], recursive = FALSE)
  has_indicators <- vapply(parts, \(part) !is.null(part[["indicators"]]), NA)
  c(
    unique(unlist(lapply(design$variables, of_variable))),
    if (any(has_indicators)) "formula.indicators"
  )
}

expression_requirements <- function(node) {
  name <- node[["call"]]
  # 0.1.0 compares labels only for equality, and only beside text or factor().
  is_new_comparison <- compares_labels(node) &&
    (name %in% orderings || !any(vapply(node$arguments, gives_labels, NA)))
  c(
    unname(function_requirements[names(function_requirements) %in% name]),
    if (is_new_comparison) "formula.comparisons",
    if (!is.null(node[["name"]])) "formula.constants",
    if (!is.null(node[["levels"]])) "formula.levels",
    if (!is.null(node[["missing"]] %||% node[["na_level"]])) "formula.missing",
    unlist(lapply(node[["arguments"]], expression_requirements))
  )
}
