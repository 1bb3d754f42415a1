// The weights of an .h5 file.
#include "formats/keras/translators.h"
#include "formats/keras/weights.h"

namespace ferry::formats::keras {
namespace listed {

using Texts = std::vector<std::string_view>;

const hdf5::Object& object_at(const hdf5::File& file, const std::string& path) {
  const auto found = file.objects().find(path);
  if (found == file.objects().end())
    fail(ErrorKind::format, {"Its weights lack ", quote(path), "."}, kResaveRemedy);
  return found->second;
}

// A list that is too long for one attribute is in several, which are numbered.
Texts names_in(hdf5::File& file, const std::string& group, std::string_view list) {
  const hdf5::Object& object = object_at(file, group);
  if (std::optional<Texts> whole = file.texts(object, list)) return std::move(*whole);
  Texts names;
  for (int i = 0; const std::optional<Texts> part = file.texts(object, cat({list, i})); ++i)
    names.insert(names.end(), part->begin(), part->end());
  return names;
}

struct Slot {
  Layer* layer;
  size_t index;
};
using Slots = std::vector<Slot>;

void append(Slots& slots, const Slots& more) {
  slots.insert(slots.end(), more.begin(), more.end());
}

// A layer lists the weights that training changes, and then the others.
struct Listing {
  Slots trained;
  Slots others;
  Slots as_made;  // all of them, layer by layer

  Slots in_order() const {
    Slots all = trained;
    append(all, others);
    return all;
  }
};

Listing listing_of(Layer& layer, int version) {
  Listing listing;
  const WeightCounts counts = weight_counts(layer);
  const bool is_trainable = layer.flag("trainable", true);
  layer.weights.resize(counts.total());
  for (size_t i = 0; i < counts.total(); ++i) {
    (is_trainable && i < counts.learned ? listing.trained : listing.others).push_back({&layer, i});
    listing.as_made.push_back({&layer, i});
  }
  for (Layer& part : layer.parts) {
    const Listing inner = listing_of(part, version);
    append(listing.trained, inner.trained);
    append(listing.others, inner.others);
    append(listing.as_made, inner.as_made);
  }
  // In Keras 2 a frozen model overrules its layers. In Keras 3 each weight has its own say.
  if (version < 3 && !is_trainable) return {{}, listing.in_order(), listing.as_made};
  return listing;
}

// A layer that several inner models share is listed once. Gives the slots without its repeats.
Slots first_uses(const Slots& slots, std::vector<std::pair<Slot, Slot>>& repeats) {
  std::map<std::string, Slot> seen;
  Slots firsts;
  for (const Slot& slot : slots) {
    const Layer& layer = *slot.layer;
    const auto [first, is_new] =
        seen.emplace(cat({layer.kind, " ", layer.name, " ", layer.is_mirrored, slot.index}), slot);
    if (is_new) {
      firsts.push_back(slot);
    } else {
      repeats.emplace_back(slot, first->second);
    }
  }
  return firsts;
}

// The order rests on which layers were frozen. Running statistics, known by name, show it wrong.
void check_place(const Slot& slot, std::string_view name) {
  const bool is_statistic = name.find("moving_mean") != std::string_view::npos ||
                            name.find("moving_variance") != std::string_view::npos;
  if (is_statistic && slot.index < weight_counts(*slot.layer).learned) {
    fail(ErrorKind::format,
         {"Its weights are not in the order that its layers imply, at ", quote(name), "."},
         kResaveRemedy);
  }
}

void fill(const Layer& layer, Slots slots, hdf5::File& file, const std::string& group,
          const Texts& names) {
  const size_t wanted = slots.size();
  std::vector<std::pair<Slot, Slot>> repeats;
  if (names.size() < wanted) slots = first_uses(slots, repeats);
  if (slots.size() != names.size()) fail_weight_count(layer, wanted, names.size());
  const auto weight = [](const Slot& slot) -> Tensor& { return slot.layer->weights[slot.index]; };
  for (size_t i = 0; i < names.size(); ++i) {
    check_place(slots[i], names[i]);
    weight(slots[i]) = file.array(object_at(file, cat({group, "/", names[i]})));
  }
  for (const auto& [repeat, first] : repeats) weight(repeat) = weight(first);
}

}  // namespace listed

// As in Keras, the layers that have weights are paired with the groups that do, in order.
void assign_listed_weights(Layer& model, hdf5::File& file, int version) {
  std::vector<std::pair<std::string, listed::Texts>> groups;
  for (const std::string_view name : listed::names_in(file, "model_weights", "layer_names")) {
    const std::string group = cat({"model_weights/", name});
    listed::Texts names = listed::names_in(file, group, "weight_names");
    if (!names.empty()) groups.emplace_back(group, std::move(names));
  }
  auto group = groups.begin();
  for (Layer& layer : model.parts) {
    const listed::Listing listing = listed::listing_of(layer, version);
    if (listing.as_made.empty()) continue;
    if (group == groups.end()) fail_weight_count(layer, listing.as_made.size(), 0);
    const bool is_as_made = version >= 3 && !layer.flag("trainable", true);
    listed::fill(layer, is_as_made ? listing.as_made : listing.in_order(), file, group->first,
                 group->second);
    ++group;
  }
  if (group != groups.end())
    fail(ErrorKind::format, {"No layer takes the weights in ", quote(group->first), "."});
}

}  // namespace ferry::formats::keras
