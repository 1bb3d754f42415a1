"""Copies the published ONNX files of all-MiniLM-L6-v2 into the benchmark's folder."""

import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

FILES = {"minilm": "onnx/model.onnx", "minilm-int8": "onnx/model_quantized.onnx"}

for name, file in FILES.items():
    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", file)
    shutil.copyfile(source, Path(sys.argv[1]) / f"{name}.onnx")
