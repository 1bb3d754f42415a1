// Finding each layer's weights. Neither format stores them under their layers' names, as a rule.
#pragma once

#include "formats/hdf5/file.h"
#include "formats/keras/layer.h"

namespace ferry::formats::keras {

// For both, the layers must have their translators, which say how many weights each takes.

// From an .h5 file, which lists the weights of each of the model's own layers.
void assign_listed_weights(Layer& model, hdf5::File& file, int version);

// From the model.weights.h5 of a .keras file, whose groups follow the tree of layers.
// `vocabularies` are by the path of their layer's group, and count as its weights.
void assign_nested_weights(Layer& model, hdf5::File& file, const NamedTensors& vocabularies);

}  // namespace ferry::formats::keras
