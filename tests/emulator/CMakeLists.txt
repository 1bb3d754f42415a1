# A test double for CUDA and cuBLAS, and the unchanged plug-in built against it by the host's
# compiler. It is a project of its own, since no sanitizer could follow its fibers.
cmake_minimum_required(VERSION 3.20)
project(ferry-emulator CXX)

set(CUDA_INCLUDE "" CACHE PATH "The folder of cuda_runtime.h and cublas_v2.h")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-O2 -U_FORTIFY_SOURCE -Wall -Wextra -Wshadow -Wno-unknown-pragmas)
include_directories(SYSTEM ${CUDA_INCLUDE})

add_library(emulator OBJECT blas.cpp blas_lt.cpp blas_product.cpp
  machine.cpp memory.cpp runtime.cpp threads.cpp)
set_source_files_properties(blas_product.cpp PROPERTIES COMPILE_OPTIONS -O3)

set(plugin ../../src/cuda/plugin/plugin.cu)
set_source_files_properties(${plugin} planted_bugs.cu PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "-xc++;-include;${PROJECT_SOURCE_DIR}/device_code.h;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")

add_library(ferry-cuda-emulated MODULE ${plugin})
target_link_libraries(ferry-cuda-emulated PRIVATE emulator)

add_executable(ferry-planted-bugs planted_bugs.cu)
target_link_libraries(ferry-planted-bugs PRIVATE emulator)

# A plug-in that needs a cuBLAS which the loader will not find.
file(WRITE ${PROJECT_BINARY_DIR}/empty.cpp "")
add_library(absent-cublas SHARED ${PROJECT_BINARY_DIR}/empty.cpp)
set_target_properties(absent-cublas PROPERTIES OUTPUT_NAME cublas SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY absent)
add_library(ferry-cuda-without-cublas MODULE ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(ferry-cuda-without-cublas PRIVATE -Wl,--no-as-needed absent-cublas)
set_target_properties(ferry-cuda-without-cublas PROPERTIES SKIP_BUILD_RPATH ON)
