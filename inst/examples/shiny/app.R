# Each visitor's prediction runs in the background, so that no page waits for
# another's. Run it with:
#   shiny::runApp(system.file("examples", "shiny", package = "ferry"))
library(ferry)
library(shiny)

test <- readRDS(ferry_example("fashion-test"))
# One model, and so one worker, for all the visitors.
model <- ferry_load(ferry_example("fashion")) |>
  ferry_annotate(classes = levels(test$labels))

ui <- fluidPage(
  titlePanel("Sort the laundry"),
  numericInput("count", "Images", 1000, min = 1, max = 50000),
  actionButton("sort", "Sort"),
  textOutput("status"),
  tableOutput("counts")
)

server <- function(input, output, session) {
  sorting <- ExtendedTask$new(function(count) {
    rows <- rep_len(seq_along(test$labels), count)
    ferry_submit(model, test$images[rows, , , , drop = FALSE], "class")
  })
  observeEvent(input$sort, {
    req(input$count >= 1, input$count <= 50000)
    sorting$invoke(input$count)
  })
  output$status <- renderText(sorting$status())
  output$counts <- renderTable(table(Garment = sorting$result()))
}

shinyApp(ui, server)
