// Field numbers from onnx.proto, for the reader and the writer.
#pragma once

#include <string_view>

namespace ferry::formats::onnx {

enum ModelField {
  kIrVersion = 1,
  kProducer = 2,
  kModelGraph = 7,
  kOpsetImport = 8,
  kMetadata = 14,
  kFunction = 25
};
enum OpsetField { kOpsetDomain = 1, kOpsetVersion = 2 };
enum EntryField { kEntryKey = 1, kEntryValue = 2 };
enum GraphField {
  kNode = 1,
  kGraphName = 2,
  kInitializer = 5,
  kGraphInput = 11,
  kGraphOutput = 12,
  kSparseInitializer = 15
};
enum NodeField {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kOpType = 4,
  kNodeAttribute = 5,
  kNodeDomain = 7,
  kNodeOverload = 8
};
enum FunctionField {
  kFunctionName = 1,
  kFunctionInput = 4,
  kFunctionOutput = 5,
  kFunctionNode = 7,
  kFunctionOpset = 9,
  kFunctionDomain = 10,
  kFunctionDefault = 11,
  kFunctionOverload = 13
};

// An attribute's type has a code one less than the number of its field.
enum AttributeField {
  kAttributeName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kTypeProto = 14,
  kAttributeType = 20,
  kAttributeReference = 21,
  kSparseTensor = 22
};
constexpr int kSparseCode = 11;  // the exception
enum ValueField {
  kValueName = 1,
  kValueType = 2,
  kTensorType = 1,
  kSequenceType = 4,
  kOptionalType = 9,
  kInnerType = 1,
  kElementType = 1,
  kShape = 2,
  kDim = 1,
  kDimValue = 1
};
enum SparseField { kSparseValues = 1, kSparseIndices = 2, kSparseDims = 3 };
enum TensorField {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kTensorName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14
};

// The metadata entry that holds a model's annotations, as JSON.
constexpr std::string_view kAnnotationsKey = "ferry.annotations";

}  // namespace ferry::formats::onnx
