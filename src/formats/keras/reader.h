// Keras's files: .h5, .keras, and the folder that a .keras file unzips to.
#pragma once

#include "formats/source.h"

namespace ferry::formats::keras {

// True of any HDF5 file or ZIP archive.
bool looks_like_model(std::string_view start);

bool is_model_folder(const std::string& path);

// Whether it is an HDF5 file that has a block of its user's in front.
bool begins_late(const std::string& path);

Model read_model(const Source& source);

// Nothing for a ZIP archive that is not Keras's. `example` is as in Source.
std::optional<Model> read_bytes(const Bytes& bytes, const std::optional<Shape>& example = {});

// The JSON of a model, with the HDF5 file that has its weights in either format's way.
Model build_model(std::string_view config, const Bytes& weights, std::string_view version);

}  // namespace ferry::formats::keras
