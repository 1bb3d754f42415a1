// Each thing that can be said of a GPU, with its remedy.
#pragma once

#include <optional>

#include "cuda/plugin/api.h"
#include "cuda/survey.h"

namespace ferry::cuda::findings {

using runtime::Finding;
using runtime::Gpu;

// Nothing where CUDA can run.
std::optional<Finding> wrong_system();

Finding no_gpu(const Survey& survey);
Finding no_driver(const Survey& survey);
Finding no_cuda();
Finding unloadable(const std::string& loader_message);
Finding hidden(const std::string& variable);
Finding unanswered(const std::string& who, const std::string& death);
Finding of_outcome(FerryOutcome outcome, const std::string& error, const std::string& who,
                   const Survey& survey);

Finding ready(const Gpu& gpu);
Finding compiled(const Gpu& gpu);
Finding still_compiling(const Gpu& gpu);
Finding architecture(const Gpu& gpu, const Survey& survey);

}  // namespace ferry::cuda::findings
