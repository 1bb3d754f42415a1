# Catch2 3 where there is one; Debian 12 has only version 2, whose one header may also be carried.
find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  find_path(CATCH_INCLUDE catch2/catch.hpp REQUIRED)
  add_library(Catch2::Catch2 INTERFACE IMPORTED)
  target_include_directories(Catch2::Catch2 INTERFACE ${CATCH_INCLUDE})
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ferry-tests ${sources})
# A unity build parses the headers once. Names in unnamed namespaces must be unique in this folder.
set_target_properties(ferry-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cpp wide_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(ferry-tests PRIVATE -O0)
set_source_files_properties(wide_kernels.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
target_compile_definitions(ferry-tests PRIVATE FERRY_FINDINGS="${PROJECT_SOURCE_DIR}/tests/fuzz/findings"
  FERRY_PASSING_CASES="${CMAKE_CURRENT_SOURCE_DIR}/passing_onnx_cases.txt")
target_link_libraries(ferry-tests PRIVATE fuzz-targets Catch2::Catch2)
# Some tests start the real worker.
add_dependencies(ferry-tests ferry-worker)
target_compile_definitions(ferry-tests PRIVATE FERRY_WORKER="$<TARGET_FILE:ferry-worker>")
