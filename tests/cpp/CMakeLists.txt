# Catch2 3 where there is one; Debian 12 has only version 2, whose one header may also be carried.
find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  find_path(CATCH_INCLUDE catch2/catch.hpp REQUIRED)
  add_library(Catch2::Catch2 INTERFACE IMPORTED)
  target_include_directories(Catch2::Catch2 INTERFACE ${CATCH_INCLUDE})
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp ${family}/*.cpp)
add_library(test-objects OBJECT ${sources})
# A unity build parses the headers once. Names in unnamed namespaces must be unique in this folder.
set_target_properties(test-objects PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cpp wide_kernels.cpp ${family}/processes.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(test-objects PRIVATE -O0)
target_include_directories(test-objects PRIVATE .)
set_source_files_properties(wide_kernels.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
target_compile_definitions(test-objects PRIVATE FERRY_FINDINGS="${PROJECT_SOURCE_DIR}/tests/fuzz/findings"
  FERRY_FAILING_CASES="${CMAKE_CURRENT_SOURCE_DIR}/failing_onnx_cases.tsv"
  FERRY_WORKER="$<TARGET_FILE:ferry-worker>")
target_link_libraries(test-objects PUBLIC fuzz-targets Catch2::Catch2)

# Some tests start the real worker. FERRY_TEST_WORKER names another than the one above.
add_executable(ferry-tests)
target_link_libraries(ferry-tests PRIVATE test-objects)
add_dependencies(ferry-tests ferry-worker)
add_executable(ferry-tests-plain EXCLUDE_FROM_ALL)
target_link_libraries(ferry-tests-plain PRIVATE test-objects plain-posix)
add_dependencies(ferry-tests-plain ferry-worker-plain)
