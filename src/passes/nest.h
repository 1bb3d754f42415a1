// A loop whose shapes stay the same is one operation, and its body is a program that is planned
// once. So is a branch within such a loop.
//
//             The operation                          Each body
//   loop      in   carried, captured                 in   iteration, carried, captured
//             out  carried, stacks, [ran, goes on]   out  carried, gathered, [goes on]
//   branch    in   condition, captured by each body  in   captured
//             out  results                           out  results
//
// What is in brackets is there only if the loop `is_tested`. A stack has a place for each of `most`
// iterations, and is zero past those that ran.
#pragma once

#include "passes/program.h"

namespace ferry::passes {

struct Body {
  Program program;

  // The values of the outer program, whose history has the body too, that stand for its ports.
  // What it captures is not among the parameters.
  std::vector<ValueId> parameters;
  std::vector<ValueId> results;
};

struct Nest {
  std::vector<Body> bodies;  // a loop's; or for a true condition, and for a false one
  size_t history_start = 0;  // from where they are in the outer program's history

  // For a loop.
  int64_t first = 0;  // the number of its first iteration
  int64_t most = 0;
  size_t carried = 0;
  bool is_tested = false;  // the data may end it early

  bool is_loop() const { return bodies.size() == 1; }
  size_t gathered() const { return bodies[0].results.size() - carried - (is_tested ? 1 : 0); }
};

}  // namespace ferry::passes
