// All that the kernels include. It must come before any target region, so that no shared inline
// function is compiled with instructions that the processor may lack.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "cpu/kernels/images.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/pairs.h"
#include "cpu/kernels/training.h"

// Functions between these use the named instructions, without any compiler flag.
#define FERRY_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define FERRY_TARGET_BEGIN(features) \
  FERRY_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define FERRY_TARGET_END FERRY_PRAGMA(clang attribute pop)
#else
#define FERRY_TARGET_BEGIN(features) \
  FERRY_PRAGMA(GCC push_options) FERRY_PRAGMA(GCC target(features))
#define FERRY_TARGET_END FERRY_PRAGMA(GCC pop_options)
#endif

// At -O2, GCC leaves short loops rolled, and their arrays of vectors in memory.
#define FERRY_UNROLL FERRY_PRAGMA(GCC unroll 16)
#define FERRY_INLINE inline __attribute__((always_inline))
