// The rules for operators that only training uses, and for layers in the forms that it gives them.
#pragma once

#include "cpu/rules.h"

namespace ferry::cpu {

extern const Rule kInputGradientRule;
extern const Rule kFilterGradientRule;
extern const Rule kDepthwiseSpreadRule;
extern const Rule kDepthwiseFilterGradientRule;
extern const Rule kPoolingGradientRule;
extern const Rule kMomentsRule;
extern const Rule kLiveBatchNormRule;
extern const Rule kNormGradientRule;

}  // namespace ferry::cpu
