// Running one of ONNX's back-end test cases.
#pragma once

#include <string>

namespace ferry::test {

// "no error", or the first error as error_of() gives it. A wrong answer is of the kind "crash".
std::string outcome_of_case(const std::string& folder, bool on_gpu);

}  // namespace ferry::test
