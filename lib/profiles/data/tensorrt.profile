# NVIDIA's TensorRT. It needs a GPU, so these facts were read, unless a source says otherwise.
format 1
runtime tensorrt trt
covers 8.6 10.0-10.16 11.0-11.5
default 10.15

source read in onnx-tensorrt, docs/operators.md
opsets 9-17
operator Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization
    Cast Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum
    DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor
    GRU Gather GatherElements GatherND Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater
    GreaterOrEqual GridSample HardSigmoid HardSwish Identity If InstanceNormalization IsInf IsNaN
    LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization
    LpPool MatMul Max MaxPool Mean MeanVarianceNormalization Min Mod Mul Neg NonMaxSuppression
    NonZero Not OneHot Or PRelu Pad Pow QuantizeLinear RNN RandomNormal RandomNormalLike
    RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize
    ReverseSequence RoiAlign Round Scan Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid
    Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan
    Tanh ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Upsample Where Xor works
operator AffineGrid Attention Bernoulli BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
    BlackmanWindow CastLike CausalConvWithState CenterCropPad Col2Im Compress ConcatFromSequence
    ConvInteger CumProd DFT DeformConv Det DynamicQuantizeLinear Gelu GroupNormalization
    HammingWindow HannWindow Hardmax ImageDecoder LinearAttention MatMulInteger MaxRoiPool MaxUnpool
    MelWeightMatrix Mish Multinomial NegativeLogLikelihoodLoss Optional OptionalGetElement
    OptionalHasElement QLinearConv QLinearMatMul RMSNormalization RegexFullMatch RotaryEmbedding
    STFT SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength
    SequenceMap SoftmaxCrossEntropyLoss SplitToSequence StringConcat StringNormalizer StringSplit
    Swish TensorScatter TfIdfVectorizer Unique refused
operator ai.onnx.ml::* ai.onnx.preview::* ai.onnx.preview.training::* refused
rule unsupported-operator local-functions refused "Plugin not found; could not find plugin"
# It reads a newer opset by the old rules, and drops what those don't know.
rule opset misread
trait narrows-double yes
trait narrows-int64 yes
rule clamped-constant misread "was clamped"
rule quantized-type unsorted-top-k static-size grid-sample-rank integer-power refused
rule growing-loop dynamic-scan branch-output-names refused
rule zero-point refused "TensorRT only supports symmetric quantization"
rule ignored-seed narrowed-double warning

source read in onnx-tensorrt's parser
type float float16 double bool int8 uint8 int32 int64 float8e8m0 works
type bfloat16 float8s int16 uint16 uint32 uint64 int4 uint4 int2 uint2 float4e2m1 float6e2m3
    float6e3m2 complex64 complex128 string refused
rule unsupported-type refused "Unsupported ONNX data type"
rule inner-uint8 refused "TensorRT does not support UINT8 types for intermediate tensors"
rule narrowed-int64 warning "Your ONNX model has been generated with INT64 weights"

rule computed-literal refused "must be an initializer"
operator CumSum refused if axis=computed,folded
operator Dropout refused if training_mode=computed,folded
operator InstanceNormalization refused if scale=computed,folded or B=computed,folded
operator OneHot refused if depth=computed
operator Pad Slice Squeeze Unsqueeze ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare refused if axes=computed,folded

rule shape-range empty-reduction grid-sample-mode recurrent-layout uncounted-scan misread
rule implicit-sampling-ratio implicit-score-threshold misread
rule ignored-reduction misread if reduction!=none
rule integer-top-k warning
rule pad-axes wrap-padding max-pool-indices refused
rule dilated-pool refused "This version of TensorRT does not support dilations other than 1"
rule resize-coordinates refused
    "TensorRT only supports half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, asymmetric and align_corners transformation modes"
rule resize-antialias refused "Antialiasing is not supported currently"
rule resize-aspect refused "Only `stretch` is supported currently as `keep_aspect_ratio_policy`"
rule resize-outer-axes refused "only supports linear resizing on the outermost 3 dimensions"
rule scatter-extent refused "Indices dimensions must be less than data dimensions"
rule einsum-equation refused "Invalid character(s) in Einsum equation"
trait einsum-without-ellipsis yes
trait einsum-without-diagonals yes
rule recurrent-activations refused
    "does not currently support cases where activations for the reverse pass"
rule coupled-gates refused "Coupled input/forget is unsupported in the LSTM converter"
rule normalization-outputs refused "doesn't support mode than 1 outputs for LayerNormalization nodes"
rule training-mode refused "does not support training_mode == 1 in BatchNormalization"
rule exotic-constant refused
    "does not support the sparse_value, value_string and value_strings attributes"

source read in onnx-tensorrt's parser, where TensorRT for RTX 1.7 refused them
operator Gemm MatMul PRelu refused if type=int32,int64 "Found unsupported input type of INT32"
operator Relu refused if type=int32 "Found unsupported input type of INT32"
operator DepthToSpace GridSample ReduceMax ReduceMin Resize SpaceToDepth Upsample refused if
    type=bool "Found unsupported input type of BOOL"
operator LpPool refused if p>2 "Only L1 and L2 normalization are supported"
operator Resize refused if coordinate_transformation_mode=tf_half_pixel_for_nn and
    nearest_mode!=round_prefer_floor "only support round_prefer_floor nearest mode"

source read in NvInfer.h
limit rank 8
limit elements 2147483647
limit top-k 3840
limit sorted-axes 4
limit shape-tensor 64
rule rank volume shape-tensor-source refused
rule large-k refused "K exceeds the maximum value allowed (3840)"
trait equal-branch-shapes yes
rule uneven-if refused "IIfConditionalOutputLayer inputs must have the same shape"
rule maybe-uneven-if warning "IIfConditionalOutputLayer inputs must have the same shape"
rule shape-tensor refused "an IScatterLayer cannot be used to compute a shape tensor"
rule shape-tensor-length refused "shape tensor must have build-time extent"
rule maybe-shape-tensor warning "shape tensor must have build-time extent"
rule suppression-limits warning

source read in a report in TensorRT's issue tracker
rule data-dependent-scatter warning

# A model for TensorRT is compared with what ONNX Runtime computes, so it should run there too.
source measured in ONNX Runtime 1.26, which the result is compared with
kernels-of onnxruntime-1.26
rule missing-kernel works
rule reference-kernel empty-reversal warning

release 10.0
source read in onnx-tensorrt's parser and docs/Changelog.md
opsets 9-20
operator CastLike Gelu Hardmax InstanceNormalization Mish works
type bfloat16 float8e4m3fn int4 float4e2m1 works
trait narrows-int64 no
trait einsum-without-ellipsis no
limit elements none
limit shape-tensor none
rule local-functions narrowed-int64 shape-range empty-reduction ignored-reduction integer-top-k
    pad-axes wrap-padding data-dependent-scatter volume shape-tensor-source works
rule refused-reduction refused "Attribute reduction is not supported"

release 10.1
operator DeformConv works
rule partly-supported refused "Setting softcap is not supported in TensorRT Attention"

release 10.3
operator Slice works

release 10.4
operator BlackmanWindow HammingWindow HannWindow Pad works
rule shape-tensor refused if operator!=GatherElements,GatherND
    "an IScatterLayer cannot be used to compute a shape tensor"

release 10.5
operator STFT works
operator STFT refused if frame_step=computed,folded or window=computed,folded

release 10.6
opsets 9-22

release 10.7
operator Squeeze Unsqueeze works if axes=folded

release 10.8
operator CumSum works if axis=folded
rule integer-power refused if type=integers

release 10.9
operator GroupNormalization-21 works
rule refused-reduction refused if reduction!=none "Attribute reduction is not supported"

release 10.11
trait equal-branch-shapes no

release 10.12
trait einsum-without-diagonals no
rule integer-power works

release 10.14
operator Attention works
source read in ONNX 1.23, which changed the definition
rule attention-short-mask attention-hidden-row unknown

release 10.15
source measured by building with TensorRT for RTX 1.7
rule shared-angles refused
source read in onnx-tensorrt's parser and docs/Changelog.md
opsets 9-24
operator RMSNormalization RotaryEmbedding TensorScatter works

release 10.16
rule partly-supported unknown "Setting softcap is not supported in TensorRT Attention"

release 11.0
operator Swish works
rule unsupported-type unknown "Unsupported ONNX data type"

release 11.2
operator DFT works
operator GridSample refused if rank!=4,5 or rank=5 and mode=cubic
rule grid-sample-rank works
rule grid-sample-mode implicit-score-threshold unknown

release 11.5
opsets 9-25
rule unsupported-operator unknown "Plugin not found; could not find plugin"
