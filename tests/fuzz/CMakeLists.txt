add_library(fuzz-targets STATIC targets.cpp importer_targets.cpp data_targets.cpp)
target_include_directories(fuzz-targets PUBLIC .)
target_compile_definitions(fuzz-targets PUBLIC FERRY_FIXTURES="${PROJECT_SOURCE_DIR}/tests/testthat/fixtures")
target_link_libraries(fuzz-targets PUBLIC ferry-engine)

if(FERRY_FUZZ)
  foreach(target ferry_file onnx mxnet_params mxnet_symbol channel tfrecord huggingface tokenizer
      hdf5 zip keras_file keras_config torch7 checkpoint pattern csv_fields arrow_schema)
    add_executable(fuzz-${target} entry.cpp)
    target_compile_definitions(fuzz-${target} PRIVATE FERRY_FUZZ_TARGET=${target})
    target_link_libraries(fuzz-${target} PRIVATE fuzz-targets -fsanitize=fuzzer)
  endforeach()
endif()
