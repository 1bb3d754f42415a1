# Every target sets up all that it needs, under build/. See CONTRIBUTING.md.

USE = tools/with-r use
DEVELOP = tools/with-r develop
TORCH = tools/with-python torch
KERAS = tools/with-python keras
DATA = tools/with-python data
SERVICES = tools/with-services
MXNET = tools/with-python mxnet
PLAIN_MXNET = MXNET_MKLDNN_ENABLED=0 MXNET_SUBGRAPH_BACKEND=NONE $(MXNET)
BENCHMARKS = mlp lenet resnet18 resnet50 mobilenet-v2 encoder
OTHER_NETWORKS = densenet121 efficientnet-b0 convnext-tiny shufflenet-v2 unet narrow-unet lstm \
	odd-widths vgg11 googlenet regnet-y squeezenet deeplab detector local-response signals \
	volumes generator
TRANSFORMERS = distilbert gpt2-opset13 t5-encoder llama vit-opset13 dinov2 swin whisper-encoder \
	wav2vec2
FIXTURES = tests/testthat/fixtures

FUZZ_SECONDS = 600
SOAK_CALLS = 10000

.PHONY: demo test test-services test-windows test-macos cross test-full neon sanitize \
	lint format docs site bench bench-data conformance conformance-hub conformance-onnx \
	conformance-importers conformance-training conformance-guides soak fuzz example \
	fixtures install clean cuda-emulator cuda-builds gpu-kit gpu-check

demo:
	@$(USE) tools/install
	@$(USE) Rscript tools/demo.R

test:
	@$(DEVELOP) tools/test

test-services: install
	$(DEVELOP) $(SERVICES) Rscript tests/services/run.R

test-windows:
	$(DEVELOP) tools/cross-build windows link
	$(DEVELOP) tools/test-windows

test-macos:
	$(DEVELOP) tools/cross-build macos-aarch64 link
	$(DEVELOP) tools/cross-build macos-x86_64 link
	$(DEVELOP) tools/test-plain-posix

cross:
	$(DEVELOP) tools/cross-build windows
	$(DEVELOP) tools/cross-build macos-aarch64

test-full: test test-services test-windows test-macos neon sanitize conformance soak cuda-builds
	$(DEVELOP) tools/test-engine thread -DFERRY_SANITIZE=thread
	FERRY_SPARK=3.5 FERRY_MASTER='local-cluster[2,1,1024]' \
		$(DEVELOP) $(SERVICES) Rscript tests/services/run.R spark

sanitize:
	$(DEVELOP) tools/test-engine address -DFERRY_SANITIZE=address,undefined

neon:
	$(DEVELOP) tools/test-neon

cuda-emulator:
	tools/build-emulator

cuda-builds:
	$(DEVELOP) tools/test-cuda-builds

gpu-kit:
	$(DEVELOP) tools/gpu-kit

gpu-check:
	tools/gpu-check $(STAGES)

lint: install
	$(DEVELOP) tools/lint

format:
	$(DEVELOP) tools/lint --fix

docs:
	$(DEVELOP) Rscript -e 'Rcpp::compileAttributes(); roxygen2::roxygenise(load_code = "source")'
	$(DEVELOP) tools/build-engine engine
	tools/document-operators engine
	$(DEVELOP) Rscript bench/chart.R

site: install
	$(DEVELOP) tools/site

install:
	$(DEVELOP) tools/install

bench: install
	$(TORCH) pip uninstall --quiet --yes openvino-telemetry
	$(TORCH) python tools/peers/torch_models.py build/bench $(BENCHMARKS) $(OTHER_NETWORKS) --flops
	$(TORCH) python tools/peers/transformer_models.py build/bench $(TRANSFORMERS)
	$(TORCH) python bench/minilm_files.py build/bench
	$(DEVELOP) $(TORCH) Rscript bench/speed.R build/bench
	$(DEVELOP) Rscript bench/profiles.R build/bench
	PYTHONPATH=tools/peers $(TORCH) python bench/training_peer.py build/bench mlp lenet resnet18 --export
	$(DEVELOP) $(TORCH) Rscript bench/training.R build/bench
	$(DEVELOP) $(TORCH) Rscript bench/overheads.R build/bench
	$(DEVELOP) $(TORCH) Rscript bench/text.R build/bench
	$(TORCH) python bench/tree_models.py build/bench
	$(DEVELOP) $(TORCH) Rscript bench/trees.R build/bench
	$(DEVELOP) Rscript bench/memory.R
	$(DEVELOP) Rscript bench/lean.R build/bench

bench-data: install
	$(TORCH) python tools/peers/torch_models.py build/bench mlp lenet resnet18
	$(DEVELOP) $(SERVICES) $(DATA) Rscript bench/data.R build/bench build/bench-data
	tools/need-debian dataset-fashion-mnist
	$(DEVELOP) $(DATA) Rscript bench/training_data.R build/bench build/bench-data

conformance: install conformance-hub conformance-onnx conformance-importers conformance-training \
		conformance-guides
	$(TORCH) python tools/peers/torch_models.py build/peers
	$(TORCH) python tools/peers/torch_models.py build/peers --dynamo
	$(TORCH) python tools/peers/torch_models.py build/peers $(OTHER_NETWORKS)
	$(TORCH) python tools/peers/transformer_models.py build/peers
	$(MXNET) python tools/peers/mxnet_models.py build/peers zoo
	$(MXNET) python tools/peers/mxnet_models.py build/peers mkldnn --seed 2
	$(PLAIN_MXNET) python tools/peers/mxnet_models.py build/peers plain --seed 2
	$(TORCH) python tools/peers/onnx_models.py build/peers
	$(TORCH) python tools/peers/resize_cases.py build/peers --many
	$(TORCH) python tools/peers/exported_models.py build/peers scikit-learn hub
	$(TORCH) python tools/peers/tokenizer_cases.py build/peers --real
	$(TORCH) python tools/peers/entity_spans.py build/peers/spans.json
	$(DEVELOP) Rscript tools/peers/entity_spans.R build/peers/spans.json
	$(DEVELOP) Rscript tools/peers/compare.R build/peers
	$(TORCH) python tools/peers/check_exports.py build/peers/exports
	FERRY_MODELS=build/peers $(DEVELOP) tools/test-engine engine
	$(TORCH) python tools/peers/read_with_safetensors.py $(FIXTURES)/*.ferry \
		build/peers/*mobilenet*.ferry

# Pipelines, classical and quantised models, loops, and the rarer operators.
conformance-onnx: install
	$(TORCH) python tools/peers/pipelines.py build/pipelines
	$(DEVELOP) Rscript tools/peers/pipelines.R build/pipelines
	$(TORCH) python tools/peers/pipelines.py build/pipelines --exports
	$(TORCH) python tools/peers/string_cases.py build/strings
	$(DEVELOP) Rscript tools/peers/string_cases.R build/strings
	$(TORCH) python tools/peers/classical_models.py build/classical
	$(DEVELOP) Rscript tools/peers/classical_compare.R build/classical
	$(TORCH) python tools/peers/classical_models.py build/classical --check-copies
	$(TORCH) python tools/peers/quantized_models.py build/quantized operators hub networks
	$(DEVELOP) Rscript tools/peers/quantized_compare.R build/quantized
	$(TORCH) python tools/peers/quantized_models.py build/quantized exports
	$(TORCH) python tools/peers/read_with_safetensors.py build/quantized/exports/dense-int4.ferry
	$(TORCH) python tools/peers/operator_families.py build/operators
	$(TORCH) python tools/peers/optimized_models.py build/operators small hub
	$(DEVELOP) Rscript tools/peers/compare_saved.R build/operators
	$(KERAS) python tools/peers/keras_exports.py build/loops
	$(TORCH) python tools/peers/looping_models.py build/loops
	$(DEVELOP) Rscript tools/peers/compare.R build/loops
	$(TORCH) python tools/peers/check_exports.py build/loops/exports
	$(TORCH) python tools/peers/control_flow.py build/control-cases
	$(DEVELOP) tools/build-engine engine
	FERRY_ONNX_CASES=build/control-cases FERRY_ONNX_ONLY=/ \
		build/engine/tests/cpp/ferry-tests "chosen ONNX cases pass"

# R's fits, bare and wrapped, and the files of Keras and Torch7.
conformance-importers: install
	$(DEVELOP) Rscript tools/peers/r_fits.R build/fits
	$(TORCH) python tools/peers/check_exports.py build/fits
	$(DEVELOP) Rscript tools/peers/wrapped_fits.R
	$(DEVELOP) Rscript tools/peers/rasters.R
	$(KERAS) python tools/peers/keras_models.py build/keras
	$(DEVELOP) Rscript tools/peers/keras_compare.R build/keras
	$(KERAS) python tools/peers/check_exports.py build/keras/exports
	$(TORCH) python tools/peers/torch7_models.py build/torch7
	$(DEVELOP) Rscript tools/peers/compare.R build/torch7
	$(TORCH) python tools/peers/check_exports.py build/torch7/exports

# Training beside PyTorch's, and tuning pretrained models.
conformance-training: install
	$(TORCH) python tools/peers/training.py build/training
	$(DEVELOP) Rscript tools/peers/training.R build/training
	$(TORCH) python tools/peers/training_weights.py build/training
	$(TORCH) python tools/peers/learnt_weights.py build/learnt
	$(DEVELOP) Rscript tools/peers/learnt_weights.R build/learnt
	$(DEVELOP) Rscript tools/peers/tuning.R

# HUB_MODELS may name some of the repositories in hub_models.py.
conformance-hub: install
	$(TORCH) python tools/peers/hub_models.py build/hub $(HUB_MODELS)
	$(DEVELOP) Rscript tools/peers/hub_compare.R build/hub
	$(DEVELOP) Rscript tools/peers/int8_compare.R build/hub build/int8
	$(TORCH) python tools/peers/check_exports.py build/int8

# The code in the guides that R CMD check cannot run.
conformance-guides: install
	$(DEVELOP) $(TORCH) Rscript tools/peers/guides.R build/guides

# A shell's background job ignores interrupts, and the soak sends some.
soak: install
	$(DEVELOP) env --default-signal=INT Rscript tools/soak/storm.R $(SOAK_CALLS)

fuzz:
	tools/need-debian clang-14 libclang-rt-14-dev
	CXX=clang++-14 $(DEVELOP) tools/build-engine fuzz -DFERRY_FUZZ=ON -DFERRY_SANITIZE=address,undefined
	tools/fuzz $(FUZZ_SECONDS)

example:
	tools/need-debian dataset-fashion-mnist
	$(MXNET) python tools/example/train.py inst/extdata build
	$(USE) Rscript tools/example/pack.R build/fashion-test.csv inst/extdata/fashion-test.rds

# The format-*, model-*, scores-* and checkpoint-* fixtures are not made here: a release wrote them.
# Nor are Torch7's, which tools/peers/torch7_models.lua writes.
fixtures:
	$(TORCH) python tools/peers/onnx_models.py $(FIXTURES)
	$(TORCH) python tools/peers/torch_models.py $(FIXTURES) tiny-resnet
	$(TORCH) python tools/peers/torch_models.py $(FIXTURES) tiny-resnet --dynamo
	$(TORCH) python tools/peers/resized_photo.py $(FIXTURES)
	$(TORCH) python tools/peers/turned_photos.py $(FIXTURES)
	$(TORCH) python tools/peers/hub_fixtures.py $(FIXTURES)
	$(TORCH) python tools/peers/resize_cases.py $(FIXTURES)
	$(TORCH) python tools/peers/exported_models.py $(FIXTURES) scikit-learn
	$(TORCH) python tools/peers/unicode_tables.py src/text/unicode_tables.inc
	$(TORCH) python tools/peers/tokenizer_cases.py $(FIXTURES)
	$(TORCH) python tools/peers/training.py $(FIXTURES)/training cnn lstm embedding --fixtures
	$(TORCH) python tools/peers/classical_fixtures.py $(FIXTURES)
	$(TORCH) python tools/peers/quantized_models.py $(FIXTURES)/quantized fixtures
	$(TORCH) python tools/peers/pipelines.py $(FIXTURES)/pipelines table-and-text tree-missing \
		svm-probabilities ridge
	$(TORCH) python tools/peers/pipelines.py build/passengers logistic
	cp build/passengers/logistic.onnx inst/extdata/passengers.onnx
	$(KERAS) python tools/peers/keras_fixtures.py $(FIXTURES) inst/extdata
	$(KERAS) python tools/peers/tfrecord_files.py $(FIXTURES)
	$(DATA) python tools/peers/arrow_files.py $(FIXTURES)
	$(DATA) python tools/peers/merged_examples.py $(FIXTURES)
	$(MXNET) python tools/peers/mxnet_models.py $(FIXTURES) mkldnn
	$(PLAIN_MXNET) python tools/peers/mxnet_models.py $(FIXTURES) plain
	$(PLAIN_MXNET) python tools/peers/mxnet_models.py $(FIXTURES)/public public

clean:
	rm -rf build
	./cleanup
