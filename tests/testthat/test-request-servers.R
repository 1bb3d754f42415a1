example_path <- function(...) system.file("examples", ..., package = "ferry")

mxnet_classes <- function(count) {
  test <- readRDS(ferry_example("fashion-test"))
  rep_len(levels(test$labels)[max.col(test$mxnet, "first")], count)
}

# Calls `serve(path, port)` in another R. Gives its `process` and `address`.
local_server <- function(serve, path, env = parent.frame()) {
  environment(serve) <- globalenv()
  process <- callr::r_bg(
    function(serve, path) {
      port <- asNamespace("httpuv")$randomPort(host = "127.0.0.1")
      # The event loop first runs once the server is listening.
      later::later(\() cat(port, "\n", sep = ""))
      serve(path, port)
    },
    list(serve, path)
  )
  withr::defer(process$kill(), env)
  list(process = process, address = paste0("127.0.0.1:", next_line(process)))
}

# Opens the app as a browser would, and presses its button. What the page shows
# arrives in the result.
visit <- function(server, count, env = parent.frame()) {
  page <- new.env()
  socket <- websocket::WebSocket$new(paste0(
    "ws://",
    server$address,
    "/websocket/"
  ))
  withr::defer(socket$close(), env)
  send <- function(method, ...) {
    message <- list(method = method, data = list(...))
    socket$send(as.character(jsonlite::toJSON(message, auto_unbox = TRUE)))
  }
  socket$onOpen(function(event) {
    send(
      "init",
      count = count,
      `sort:shiny.action` = 0,
      .clientdata_output_status_hidden = FALSE,
      .clientdata_output_counts_hidden = FALSE
    )
    send("update", `sort:shiny.action` = 1)
  })
  socket$onMessage(function(event) {
    list2env(as.list(jsonlite::parse_json(event$data)$values), page)
  })
  page
}

test_that("the Shiny app serves one visitor while another waits", {
  skip_on_cran()
  skip_if_not_installed("shiny", "1.8.1")
  skip_if_not_installed("websocket")
  server <- local_server(
    \(path, port) shiny::runApp(path, port, FALSE, "127.0.0.1", quiet = TRUE),
    example_path("shiny")
  )
  pid <- ps::ps_pid(worker_below(server$process$as_ps_handle()))
  sender <- signal_when_busy(pid, "STOP")
  first <- visit(server, 50000)
  run_loop_until(identical(first$status, "running"))
  sender()
  second <- visit(server, 100)
  run_loop_until(identical(second$status, "running"))
  expect_equal(first$status, "running")

  send_signal(pid, "KILL")
  run_loop_until(first$status != "running" && second$status != "running")
  expect_equal(c(first$status, second$status), c("error", "success"))
  bags <- sum(mxnet_classes(100) == "Bag")
  expect_match(second$counts, paste0("Bag </td>[^/]* ", bags, " <"))
})

test_that("the API answers while it predicts, and a kill costs one request", {
  skip_on_cran()
  for (package in c("plumber", "curl")) {
    skip_if_not_installed(package)
  }
  server <- local_server(
    function(path, port) {
      api <- plumber::pr(path)
      plumber::pr_run(api, "127.0.0.1", port, docs = FALSE, quiet = TRUE)
    },
    example_path("plumber", "plumber.R")
  )
  pool <- curl::new_pool()
  get <- function(path) {
    reply <- new.env()
    curl::curl_fetch_multi(
      paste0("http://", server$address, path),
      function(response) {
        reply$status <- response$status_code
        reply$body <- jsonlite::fromJSON(rawToChar(response$content))
      },
      pool = pool,
      handle = curl::new_handle(noproxy = "*")
    )
    curl::multi_run(0.1, pool = pool)
    reply
  }
  await <- function(reply) {
    run_loop_until({
      curl::multi_run(0.01, pool = pool)
      !is.null(reply$body)
    })
    reply
  }

  expect_equal(await(get("/classes?count=3"))$body, mxnet_classes(3))
  expect_equal(await(get("/classes?count=many"))$status, 400)
  pid <- await(get("/status"))$body$pid
  sender <- signal_when_busy(pid, "STOP")
  long <- get("/classes?count=50000")
  sender()
  short <- get("/classes?count=7")
  expect_equal(await(get("/status"))$body$pid, pid)
  expect_null(long$body)

  send_signal(pid, "KILL")
  expect_equal(await(long)$status, 503)
  expect_match(long$body$error, "died of SIGKILL|exited with status")
  expect_equal(await(short)$body, mxnet_classes(7))
})
