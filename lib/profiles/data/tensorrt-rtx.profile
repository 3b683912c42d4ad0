# NVIDIA's TensorRT for RTX. It builds engines without a GPU, but runs none. So what it refuses was
# measured, and what it would miscompute was read in the parser that it shares with TensorRT.
format 1
runtime tensorrt-rtx trt-rtx
covers 1.7

include tensorrt-rtx-measured

source read in onnx-tensorrt's parser and docs/operators.md
opsets 9-25
# It reads a newer opset by the old rules, and drops what those don't know.
rule opset misread
trait narrows-double yes
rule clamped-constant misread "was clamped"
rule recurrent-layout uncounted-scan misread
rule ignored-seed narrowed-double warning
rule grid-sample-mode attention-short-mask attention-hidden-row unknown
rule shape-tensor refused if operator!=GatherElements,GatherND
    "an IScatterLayer cannot be used to compute a shape tensor"

source measured by building with TensorRT for RTX 1.7, in int4 and with many channels
rule zero-point refused "Non-zero zero point is not supported"
operator com.microsoft::DequantizeLinear refused if x_zero_point!=0
operator com.microsoft::QuantizeLinear refused if y_zero_point!=0
operator Gather GatherElements GatherND refused if type=int8 and data=literal
    "Quantized constant is only allowed before DQ"

# A model for TensorRT is compared with what ONNX Runtime computes, so it should run there too.
source measured in ONNX Runtime 1.26, which the result is compared with
kernels-of onnxruntime-1.26
rule missing-kernel works
rule reference-kernel empty-reversal warning
