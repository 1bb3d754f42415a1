#include "passes/rewrite_table.h"

namespace ferry::passes {

// Each is defined in the file of its name, in rewrites/.
extern const Rewrite kUpgradeOpset6, kCompactTrees, kTrimOutputs, kSkipIdentity, kCountTextNgrams,
    kJoinDynamicScale, kJoinDynamicProduct, kKeepWeightsCoded, kMultiplyCodes, kDecodeWeights,
    kRecognizeGelu, kUseTrainingForm, kAddGradient, kFuseScaling, kFuseResidual, kFuseActivation,
    kFuseSwish, kFuseAttention, kFuseLayerNorm, kFuseGroupNorm, kFuseChain;

namespace {

constexpr std::pair<RewriteStage, const Rewrite*> kRewrites[] = {
    {RewriteStage::upgrade, &kUpgradeOpset6},
    {RewriteStage::upgrade, &kCompactTrees},
    {RewriteStage::simplify, &kDropUnused},
    {RewriteStage::simplify, &kTrimOutputs},
    {RewriteStage::simplify, &kSkipIdentity},
    {RewriteStage::simplify, &kFoldConstants},
    {RewriteStage::simplify, &kCountTextNgrams},
    {RewriteStage::simplify, &kJoinDynamicScale},
    {RewriteStage::simplify, &kJoinDynamicProduct},
    {RewriteStage::simplify, &kKeepWeightsCoded},
    {RewriteStage::simplify, &kDecodeWeights},
    {RewriteStage::simplify, &kRecognizeGelu},
    {RewriteStage::simplify, &kMultiplyCodes},
    {RewriteStage::train, &kUseTrainingForm},
    {RewriteStage::differentiate, &kAddGradient},
    {RewriteStage::group, &kFuseAttention},
    {RewriteStage::group, &kFuseLayerNorm},
    {RewriteStage::group, &kFuseGroupNorm},
    {RewriteStage::fuse, &kFuseActivation},
    {RewriteStage::fuse, &kFuseScaling},
    {RewriteStage::fuse, &kFuseResidual},
    {RewriteStage::fuse, &kFuseSwish},
    {RewriteStage::chain, &kFuseChain},
};

}  // namespace

Rewrites all_rewrites() {
  Rewrites all;
  for (const auto& row : kRewrites) all.push_back(row.second);
  return all;
}

Rewrites rewrites_for(RewriteStage stage) {
  Rewrites chosen;
  for (const auto& row : kRewrites) {
    if (row.first == stage) chosen.push_back(row.second);
  }
  return chosen;
}

}  // namespace ferry::passes
