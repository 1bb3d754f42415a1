# Builds the website from a copy of the package in which docs/*.md are articles,
# and fails if any link within it is broken. Run it through tools/site.
copy <- "build/site-source"
site <- "build/site"

# Where each file of the repository is on the site. One with no page of its own
# is copied there as text.
address_of <- function(file) {
  pages <- c(
    "^README[.]md$" = "index.html",
    "^NEWS[.]md$" = "news/index.html",
    "^([A-Z]+)[.]md$" = "\\1.html",
    "^(docs/.*)[.]md$" = "articles/\\1.html",
    "^vignettes/(.*)[.]Rmd$" = "articles/\\1.html",
    "^man/(figures/.*)$" = "reference/\\1"
  )
  for (pattern in names(pages)) {
    if (grepl(pattern, file)) {
      return(sub(pattern, pages[[pattern]], file))
    }
  }
  address <- paste0("source/", file, ".txt")
  asset <- file.path(copy, "pkgdown/assets", address)
  fs::dir_create(dirname(asset))
  fs::file_copy(file, asset, overwrite = TRUE)
  address
}

# A file's lines, with its links to other files pointing to their pages.
relinked <- function(file) {
  relink <- function(target) {
    path <- sub("#.*", "", target)
    linked <- fs::path_norm(file.path(dirname(file), path))
    address <- fs::path_rel(address_of(linked), dirname(address_of(file)))
    paste0(address, substring(target, nchar(path) + 1))
  }
  lines <- readLines(file, encoding = "UTF-8")
  targets <- gregexpr("(?<=\\]\\()[^#:) ]+(#[^)]*)?(?=\\))", lines, perl = TRUE)
  regmatches(lines, targets) <- lapply(
    regmatches(lines, targets),
    \(found) vapply(found, relink, "")
  )
  lines
}

# The installed package has no docs/, so its guides and help pages only name
# those files. On the site they can be links.
link_mentions <- function(page) {
  html <- readLines(page, encoding = "UTF-8")
  articles <- fs::path_rel(file.path(site, "articles"), dirname(page))
  link <- sprintf("<a href=\"%s/\\2.html\">\\1</a>", articles)
  writeLines(gsub("(<code>(docs/[a-z0-9-]+)[.]md</code>)", link, html), page)
}

broken_links <- function(page) {
  find <- \(path, query) {
    xml2::xml_text(xml2::xml_find_all(xml2::read_html(path), query))
  }
  works <- function(link) {
    path <- sub("#.*", "", link)
    anchor <- substring(link, nchar(path) + 2)
    path <- if (nzchar(path)) file.path(dirname(page), path) else page
    file.exists(path) && (anchor == "" || anchor %in% find(path, "//@id"))
  }
  links <- unique(find(page, "//a/@href | //img/@src"))
  links <- links[!grepl("^[a-z]+:|^#cb", links)]
  sprintf("%s: %s", page, links[!vapply(links, works, TRUE)])
}

unlink(c(copy, site), recursive = TRUE)
fs::dir_create(file.path(copy, "vignettes/docs"))
parts <- c("DESCRIPTION", "NAMESPACE", "LICENSE", "_pkgdown.yml")
folders <- c("inst", "man", "pkgdown", "vignettes")
stopifnot(file.copy(c(parts, folders), copy, recursive = TRUE))

for (file in Sys.glob("*.md")) {
  writeLines(relinked(file), file.path(copy, file))
}
for (file in Sys.glob("docs/*.md")) {
  lines <- relinked(file)
  title <- deparse(sub("^# ", "", lines[[1]]))
  # Links are written for GitHub, which unlike pandoc drops dots from anchors.
  is_code <- cumsum(startsWith(lines, "```")) %% 2 == 1
  dotted <- which(grepl("^#+ .*[.]", lines) & !is_code)
  words <- trimws(gsub("[^a-z0-9_ -]", "", tolower(lines[dotted])))
  lines[dotted] <- sprintf("%s {#%s}", lines[dotted], chartr(" ", "-", words))
  article <- file.path(copy, "vignettes", sub("md$", "Rmd", file))
  writeLines(c("---", paste("title:", title), "---", lines[-1]), article)
}

pkgdown::build_site(copy, new_process = FALSE, install = FALSE, preview = FALSE)

pages <- fs::dir_ls(site, recurse = TRUE, glob = "*.html")
invisible(lapply(pages, link_mentions))
broken <- unlist(lapply(pages, broken_links))
writeLines(broken)
cat(length(pages), "pages in", site, "with", length(broken), "broken links\n")
quit(status = length(broken) > 0)
