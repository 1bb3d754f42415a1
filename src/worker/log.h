#pragma once

#include <cstdio>

#include "core/text.h"

namespace ferry::worker {

// R keeps the end of this log, for ferry_status() and for crash reports.
inline void log_line(Pieces pieces) { std::fprintf(stderr, "%s\n", cat(pieces).c_str()); }

}  // namespace ferry::worker
