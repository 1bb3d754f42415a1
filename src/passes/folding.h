// Computing at load, or once for each plan, what does not depend on the data.
#pragma once

#include "ops/operator.h"

namespace ferry::passes {

// The outputs of a call with constant inputs. Gives nothing if they would be much larger than
// the inputs: those are left to run, where their memory is planned.
std::optional<ops::Outputs> fold(const ops::Call& call, const ops::Types& types);

}  // namespace ferry::passes
