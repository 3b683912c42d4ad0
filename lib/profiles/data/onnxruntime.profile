# ONNX Runtime's CPU provider, with its default settings.
format 1
runtime onnxruntime ort
covers 1.7-1.32
default 1.26

# Its operators, and their kernels by type.
include onnxruntime-kernels

source read in ONNX Runtime's compatibility table
opsets 7-13
ir-version 7
rule opset refused "official support for domain ai.onnx is till opset"
rule ir-version refused "Unsupported model IR version"

source measured in ONNX Runtime 1.26
trait overridable-weights yes
trait reuses-by-name yes
trait naive-variance yes
type floats integers float8s bool string int4 uint4 int2 uint2 float4e2m1 works
type complex64 complex128 float6e2m3 float6e3m2 float8e8m0 refused
operator ai.onnx.ml::* com.microsoft.nchwc::* works
operator ai.onnx.preview::* ai.onnx.preview.training::* refused
operator DeformConv refused if rank!=4
operator GridSample refused if rank!=4,5 or rank=5 and mode=cubic
rule unsupported-operator refused "is not a registered function/op"
rule unsupported-type refused "is not currently registered or supported"
rule old-opset warning "support for models stamped with opset version 7 or above"
rule tolerated-operator racing-scatter warning
rule duplicate-node-name refused "two nodes with same node name"
rule duplicate-value-name refused "Duplicate definition of name"
rule declared-type refused "does not match expected type"
rule missing-import refused "No opset import for domain"
rule ceil-mode-inference refused "[ShapeInferenceError] Incompatible dimensions"
rule ceil-mode-last-window ceil-mode-divisor warning if opset<22
rule recurrent-layout refused "Batchwise recurrent operations (layout == 1) are not supported"

source measured in ONNX Runtime 1.16
rule missing-kernel unknown "Could not find an implementation for; Failed to find kernel for"
rule half-softmax refused "Unrecognized attribute: axes for operator ReduceMax"
rule ml-opset refused "official support for domain ai.onnx.ml is till opset"

source measured in ONNX Runtime 1.16 to 1.32
rule empty-reversal dropped-expand fused-reciprocal fused-transpose misread
rule fused-relu-clip refused "Unexpected data type for Clip 'min' input"

source measured in ONNX Runtime 1.23 to 1.32
rule attention-softcap attention-padded-keys attention-hidden-row misread
rule attention-window refused "Unrecognized attribute: left_window_size"
rule attention-short-mask refused "inconsistent total_sequence_length"
rule shared-angles refused "dimension 0 should be of size batch_size"

source measured in ONNX Runtime 1.16 to 1.32

release 1.8
opsets 7-14

release 1.9
opsets 7-15
ir-version 8

release 1.11
opsets 7-16

release 1.12
opsets 7-17

release 1.14
opsets 7-18

release 1.15
opsets 7-19

release 1.16
ir-version 9
rule missing-kernel refused "Could not find an implementation for; Failed to find kernel for"

release 1.17
opsets 7-20
rule half-softmax ml-opset works
rule fused-padding misread

release 1.18
opsets 7-21
ir-version 10

release 1.19
trait counts-fused-padding yes

release 1.20
# From here on, its attention kernels broadcast a mask over samples and heads.
trait own-fusions yes
rule fused-normalization-cast refused "of Optype (LayerNormalization) bound to different types"

release 1.21
opsets 7-22
trait counts-fused-padding no

release 1.23
opsets 7-23
ir-version 11
rule fused-half-normalization refused "Attempting to get index by a name which does not exist"

release 1.24
opsets 7-25
ir-version 13

release 1.25
opsets 7-26

release 1.26
include onnxruntime-measured
source measured in ONNX Runtime 1.26
operator ScatterElements ScatterND refused if type=float16 and reduction=add,mul,max,min
    "MLFloat16 data type is not supported with"

release 1.27
type float8e8m0 works
rule attention-softcap works

release 1.28
rule attention-padded-keys attention-hidden-row empty-reversal fused-half-normalization works

release 1.32
opsets 7-28
ir-version 14
trait naive-variance no
rule attention-window fused-padding works

# Later releases may have more kernels.
release 1.33
rule missing-kernel unknown "Could not find an implementation for; Failed to find kernel for"
