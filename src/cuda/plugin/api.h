// How the worker opens a GPU through the CUDA plug-in. The two may come from different
// compilers, so this is C. It is private to ferry: any change needs a new version number.
#pragma once

#include <stdint.h>

// NOLINTBEGIN(modernize-use-using)
#ifdef __cplusplus
extern "C" {
#endif

enum { FERRY_CUDA_VERSION = 6, FERRY_SLOTS = 2 };

typedef enum {
  FERRY_OK,
  FERRY_OUT_OF_MEMORY,
  FERRY_NO_DRIVER,
  FERRY_OLD_DRIVER,
  FERRY_BROKEN_DRIVER,
  FERRY_NOT_READY,  // a daemon of the driver is not running
  FERRY_NO_DEVICE,
  FERRY_NO_KERNEL,
  FERRY_BUSY,
  FERRY_FAULT  // the process cannot use CUDA again
} FerryOutcome;

// Versions are 1000 x major + 10 x minor, and capabilities 10 x major + minor.
typedef struct {
  int toolkit;
  int driver;
  int architectures[32];  // ascending, ended by 0; the last is there as PTX too
  int devices;
} FerryPlatform;

typedef struct {
  char name[256];
  int capability;
  int integrated;  // shares the host's memory
  int64_t total_bytes;
} FerryDevice;

// Neighbouring weights, and one step of their optimiser. SGD has no `squares`, and without momentum
// no `means`. AdamW moves each of those by its share of the way to the gradient, or to its square.
typedef struct {
  float* weights;
  const float* gradients;
  float* means;
  float* squares;
  int64_t count;
  float rate, decay, momentum, mean_share, square_share, epsilon;
} FerryUpdate;

typedef struct FerryContext FerryContext;
typedef struct FerryKernels FerryKernels;  // in launches.h

typedef struct {
  // What the last call that failed ran into.
  const char* (*last_error)(void);

  // Fills in all but `devices` even if it fails.
  FerryOutcome (*describe_platform)(FerryPlatform* platform);
  FerryOutcome (*describe_device)(int index, FerryDevice* device);

  // Succeeds only once a kernel and a product have given the right answer there.
  FerryOutcome (*open)(int index, FerryContext** context);
  void (*close)(FerryContext* context);
  FerryOutcome (*free_bytes)(FerryContext* context, int64_t* bytes);

  // Pinned memory is the host's.
  FerryOutcome (*allocate)(FerryContext* context, int pinned, int64_t bytes, void** memory);
  void (*release)(FerryContext* context, int pinned, void* memory);

  // Makes host memory that exists already pinned, which a system may refuse.
  FerryOutcome (*pin)(FerryContext* context, void* memory, int64_t bytes);
  void (*unpin)(FerryContext* context, void* memory);

  // These copy from and to any host memory. They wait for the copy, which overlaps any launches.
  FerryOutcome (*write)(FerryContext* context, void* target, const void* source, int64_t bytes);
  FerryOutcome (*read)(FerryContext* context, void* target, const void* source, int64_t bytes);

  // A run is an upload, launches and a download, on three streams that each wait for the one
  // before. Runs in different slots overlap. Only wait() and synchronize() block, asleep.
  FerryOutcome (*upload)(FerryContext* context, void* target, const void* pinned, int64_t bytes);
  FerryOutcome (*download)(FerryContext* context, int slot, void* pinned, const void* source,
                           int64_t bytes);
  FerryOutcome (*wait)(FerryContext* context, int slot);
  FerryOutcome (*synchronize)(FerryContext* context);

  // These take their turn among the launches. An update waits, to say whether all is still finite.
  FerryOutcome (*clear)(FerryContext* context, void* target, int64_t bytes);
  FerryOutcome (*update)(FerryContext* context, const FerryUpdate* updates, int count,
                         int* is_finite);

  const FerryKernels* kernels;
} FerryCuda;

// The plug-in's one export. Null for any version but its own.
__attribute__((visibility("default"))) const FerryCuda* ferry_cuda(int version);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
