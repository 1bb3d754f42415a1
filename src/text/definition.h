// Reading the parts of a tokenizer.json.
#pragma once

#include "core/error.h"
#include "core/json.h"

namespace ferry::text {

[[noreturn]] inline void refuse(std::string_view part, std::string_view name) {
  fail(ErrorKind::unsupported,
       {"ferry does not have the tokeniser's ", part, " ", quote(name), "."},
       "Make the ids with another tool, and give them to the model as numbers.");
}

inline bool flag_or(const Json& flag, bool if_null) {
  return flag.is_null() ? if_null : flag.boolean();
}

inline std::string string_or(const Json& string, std::string_view if_null) {
  return string.is_null() ? std::string(if_null) : string.string();
}

inline int32_t checked_id(int64_t id) {
  constexpr int64_t kMostIds = 1 << 24;
  if (id < 0 || id >= kMostIds)
    fail(ErrorKind::format,
         {"A token has the id ", id, ", but ids must be from 0 to ", kMostIds - 1, "."});
  return static_cast<int32_t>(id);
}

// The steps of a stage, which may be absent, one step, or a Sequence that lists them under `key`.
inline std::vector<const Json*> steps_of(const Json& stage, std::string_view key) {
  // Each step may make a text several times as long.
  constexpr size_t kMostSteps = 16;
  if (stage.is_null()) return {};
  if (stage.at("type").string() != "Sequence") return {&stage};
  std::vector<const Json*> steps;
  for (const Json& item : stage.at(key).items()) {
    for (const Json* step : steps_of(item, key)) steps.push_back(step);
  }
  if (steps.size() > kMostSteps)
    fail(ErrorKind::format, {"Its ", key, " are past the limit of ", kMostSteps, "."});
  return steps;
}

// So that a file's steps cannot multiply a text until it fills the memory.
inline void check_growth(size_t before, size_t after) {
  if (after > 32 * before + 1024)
    fail(ErrorKind::format, {"The tokeniser makes a text over 32 times as long."});
}

}  // namespace ferry::text
