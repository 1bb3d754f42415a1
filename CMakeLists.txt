# Builds the engine without R: for Catch2, sanitizers, fuzzers and clang-tidy.
# The R package itself is built by `configure` and src/Makevars.
cmake_minimum_required(VERSION 3.20)
project(ferry CXX)

set(FERRY_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")
option(FERRY_FUZZ "Build the libFuzzer targets instead of the tests (needs clang)" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow)
# Elsewhere, a new compiler's new warning should not stop anyone from running the tests.
if(DEFINED ENV{CI})
  add_compile_options(-Werror)
endif()
if(FERRY_SANITIZE)
  add_compile_options(-fsanitize=${FERRY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${FERRY_SANITIZE})
endif()
if(FERRY_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The folder of src/os, and of tests/cpp, that serves this system. `configure` explains the flags.
if(WIN32)
  set(family windows)
  add_compile_options(-Wa,-mbig-obj $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  add_link_options(-static -Wl,--stack,8388608)
else()
  set(family posix)
endif()
file(GLOB os_sources CONFIGURE_DEPENDS src/os/*.cpp src/os/${family}/*.cpp)

# Both are header-only. Point CMAKE_INCLUDE_PATH at R's copies, or install the system's.
find_path(ARMADILLO_INCLUDE armadillo REQUIRED)
find_path(RAPIDJSON_INCLUDE rapidjson/reader.h REQUIRED)
find_package(Threads REQUIRED)

# FERRY_OBJECTS may name the folder in which R has compiled the same sources, to save doing it again.
set(engine_sources)
foreach(folder core os ops text formats passes runtime lowering cpu cuda training data channel worker)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  if(folder STREQUAL os)
    set(sources ${os_sources})
  endif()
  # The worker's object has main() in it, so that folder is always compiled here.
  if(DEFINED ENV{FERRY_OBJECTS} AND NOT folder STREQUAL worker)
    set(sources $ENV{FERRY_OBJECTS}/${folder}.o)
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
  list(APPEND engine_sources ${sources})
endforeach()
add_library(ferry-engine STATIC ${engine_sources})
set_target_properties(ferry-engine PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(ferry-engine PUBLIC src)
target_include_directories(ferry-engine SYSTEM PRIVATE ${ARMADILLO_INCLUDE} ${RAPIDJSON_INCLUDE})
target_link_libraries(ferry-engine PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_executable(ferry-worker src/worker/main.cpp)
target_link_libraries(ferry-worker PRIVATE ferry-engine)

# For testing on Linux what macOS runs. A program that links these objects takes none of the
# engine's own src/os, since the linker then has no need of it.
add_library(plain-posix OBJECT EXCLUDE_FROM_ALL ${os_sources})
target_include_directories(plain-posix PRIVATE src)
target_compile_definitions(plain-posix PRIVATE FERRY_PLAIN_POSIX)
add_executable(ferry-worker-plain EXCLUDE_FROM_ALL src/worker/main.cpp)
target_link_libraries(ferry-worker-plain PRIVATE plain-posix ferry-engine)

add_subdirectory(tests/fuzz)
if(NOT FERRY_FUZZ)
  add_subdirectory(tests/cpp)
  add_executable(ferry-list-operators tools/list_operators.cpp)
  target_link_libraries(ferry-list-operators PRIVATE ferry-engine)
  add_executable(ferry-gpu-timer EXCLUDE_FROM_ALL bench/gpu_timer.cpp)
  target_link_libraries(ferry-gpu-timer PRIVATE ferry-engine)
endif()
