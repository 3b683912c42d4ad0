// Field numbers from onnx.proto. They never change, so any version of the format can be read.
#pragma once

namespace onnxmend::field {

namespace model {
constexpr int kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kGraph = 7, kOpsetImport = 8,
              kTrainingInfo = 20, kFunctions = 25;
}
namespace training {
constexpr int kInitialization = 1, kAlgorithm = 2;
}
namespace opset {
constexpr int kDomain = 1, kVersion = 2;
}
namespace function {
constexpr int kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9, kDomain = 10,
              kAttributeProto = 11, kOverload = 13;
}
namespace graph {
constexpr int kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13,
              kQuantizationAnnotation = 14, kSparseInitializer = 15;
}
namespace annotation {
constexpr int kTensorName = 1, kParameterNames = 2;
}
namespace node {
constexpr int kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDocString = 6,
              kDomain = 7, kOverload = 8, kMetadata = 9;
}
namespace attribute {
constexpr int kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7,
              kInts = 8, kStrings = 9, kTensors = 10, kGraphs = 11, kTypeProto = 14, kType = 20,
              kReference = 21, kSparseTensor = 22, kSparseTensors = 23;

// AttributeProto.AttributeType numbers a kind one below the field that holds it.
constexpr int TypeOf(int field) { return field - 1; }
constexpr int FieldOf(int type) { return type + 1; }
}  // namespace attribute
namespace tensor {
constexpr int kDims = 1, kDataType = 2, kFloatData = 4, kInt32Data = 5, kStringData = 6,
              kInt64Data = 7, kName = 8, kRawData = 9, kDoubleData = 10, kUint64Data = 11,
              kDocString = 12, kExternalData = 13, kDataLocation = 14;
}
namespace sparse_tensor {
constexpr int kValues = 1, kIndices = 2;
}
namespace entry {
constexpr int kKey = 1, kValue = 2;
}
namespace value_info {
constexpr int kName = 1, kType = 2;
}
namespace type {
constexpr int kTensor = 1, kSequence = 4, kDenotation = 6, kOptional = 9;
// Within those.
constexpr int kElement = 1, kShape = 2, kDim = 1, kDimValue = 1, kDimParam = 2;
}  // namespace type

}  // namespace onnxmend::field
