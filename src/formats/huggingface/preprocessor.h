// How preprocessor_config.json turns a picture into an example.
#pragma once

#include "formats/huggingface/folder.h"

namespace ferry::formats::huggingface {

// Adds `input_shape`, `image`, `center` and `scale`, if the folder has an image processor.
// `model_type` chooses the defaults if the file names no processor.
void annotate_pixels(const Folder& folder, std::string_view model_type, const Port& pixels,
                     Json& annotations);

}  // namespace ferry::formats::huggingface
