# Draws the chart in docs/performance.md from the table of speeds there.
lines <- readLines("docs/performance.md")
lines <- lines[-seq_len(grep("^[|] Model [|] Rows", lines)[[1]] + 1)]
lines <- lines[seq_len(match("", lines) - 1)]
cells <- lapply(strsplit(lines, "|", fixed = TRUE), trimws)
column <- \(i) vapply(cells, `[[`, "", i + 1)
labels <- paste0(column(1), " \u00d7 ", column(2))
speeds <- pmin(as.double(column(6)), as.double(column(7)))

unit <- 200 # pixels for a speed of 1
left <- 270
top <- 36 + 17 * (seq_along(speeds) - 1)
bottom <- max(top) + 24
width <- left + ceiling(unit * max(speeds)) + 50
ends <- left + unit * pmax(speeds, 1) + 6
label <- function(x, y, text, anchor) {
  tag <- '<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>'
  sprintf(tag, x, y, anchor, text)
}
writeLines(
  c(
    sprintf(
      '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" %s>',
      width,
      bottom + 10,
      'font-family="sans-serif" font-size="12"'
    ),
    '<rect width="100%" height="100%" fill="white"/>',
    label(left - 8, 24, "Model \u00d7 rows", "end"),
    label(left + unit, 24, "The faster peer's speed = 1", "middle"),
    label(left - 8, top + 10, labels, "end"),
    sprintf(
      '<rect x="%d" y="%d" width="%.0f" height="12" fill="#0072B2"/>',
      left,
      top,
      unit * speeds
    ),
    label(ends, top + 10, sprintf("%.2f", speeds), "start"),
    sprintf('<path d="M%d 32V%d" stroke="#D55E00"/>', left + unit, bottom),
    "</svg>"
  ),
  "man/figures/speed.svg"
)
