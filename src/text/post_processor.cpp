#include "text/post_processor.h"

#include <algorithm>

#include "text/definition.h"

namespace ferry::text {

PostProcessor::PostProcessor(const Json& definition) {
  for (const Json* step : steps_of(definition, "processors")) add(*step);
}

void PostProcessor::add(const Json& step) {
  const std::string& type = step.at("type").string();
  if (type == "ByteLevel" || type == "RobertaProcessing") {
    trims_ = flag_or(step["trim_offsets"], true);
    has_prefix_space_ = flag_or(step["add_prefix_space"], true);
  }
  if (type == "ByteLevel") return;
  if (specials_for(2) > 0) refuse("second post-processor", type);
  if (type == "TemplateProcessing") {
    templates_[0] = read_template(step.at("single"), step["special_tokens"], 1);
    templates_[1] = read_template(step.at("pair"), step["special_tokens"], 2);
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") refuse("post-processor", type);
  const Slot opening{0, checked_id(step.at("cls").at(1).integer()), 0};
  const Slot separator{0, checked_id(step.at("sep").at(1).integer()), 0};
  templates_[0] = {opening, {1, 0, 0}, separator};
  if (type == "BertProcessing") {
    templates_[1] = {opening, {1, 0, 0}, separator, {2, 0, 1}, {0, separator.id, 1}};
  } else {
    templates_[1] = {opening, {1, 0, 0}, separator, separator, {2, 0, 0}, separator};
  }
}

std::vector<PostProcessor::Slot> PostProcessor::read_template(const Json& items,
                                                              const Json& specials, size_t texts) {
  constexpr size_t kMostSlots = 1024;
  std::vector<Slot> slots;
  std::string used;
  for (const Json& item : items.items()) {
    const bool is_text = !item["Sequence"].is_null();
    const Json& slot = item.at(is_text ? "Sequence" : "SpecialToken");
    const std::string& name = slot.at("id").string();
    const auto type = static_cast<uint8_t>(slot.at("type_id").integer());
    if (type != slot.at("type_id").integer()) refuse("type_id", slot.at("type_id").dump());
    if (is_text) {
      used += name == "A" ? 'A' : 'B';
      slots.push_back({static_cast<uint8_t>(name == "A" ? 1 : 2), 0, type});
      continue;
    }
    for (const int64_t id : specials.at(name).at("ids").integers())
      slots.push_back({0, checked_id(id), type});
    if (slots.size() > kMostSlots) break;
  }
  std::sort(used.begin(), used.end());
  if (used != (texts == 1 ? "A" : "AB") || slots.size() > kMostSlots)
    refuse("template", items.dump());
  return slots;
}

Span PostProcessor::trimmed(const Token& token, bool is_first) const {
  auto [start, end] = token.origin;
  // A space that the tokeniser put before the text has no characters of its own.
  const bool was_added = (is_first || start == 0) && has_prefix_space_ && token.leading_spaces == 1;
  if (!was_added) start = std::min(start + token.leading_spaces, end);
  if (end >= token.trailing_spaces) end = std::max(end - token.trailing_spaces, start);
  return {start, end};
}

Encoding PostProcessor::operator()(const std::vector<std::vector<Token>>& texts) const {
  Encoding out;
  for (const Slot& slot : templates_[texts.size() - 1]) {
    if (slot.source == 0) {
      out.ids.push_back(slot.id);
      out.origins.emplace_back();
    } else {
      const std::vector<Token>& tokens = texts[slot.source - 1];
      for (const Token& token : tokens) {
        out.ids.push_back(token.id);
        out.origins.push_back(trims_ ? trimmed(token, &token == tokens.data()) : token.origin);
      }
    }
    out.types.resize(out.ids.size(), slot.type);
    out.sources.resize(out.ids.size(), slot.source);
  }
  return out;
}

}  // namespace ferry::text
