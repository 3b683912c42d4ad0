# OpenVINO's CPU plug-in. Releases 2025.4 and 2026.5 were measured; for the others it only warns.
format 1
runtime openvino ov
covers 2022.1-2022.3 2023.0-2023.3 2024.0-2024.6 2025.0-2025.4 2026.0-2026.5

source measured in OpenVINO 2025.4 and 2026.5
confirmed no
opsets 1-16
# It reads a newer opset by the old rules, and drops what those don't know.
rule opset misread
operator Abs Acos Acosh Add AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool
    BatchNormalization BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast
    CastLike Ceil Celu CenterCropPad Clip Compress Concat Constant ConstantOfShape Conv ConvInteger
    ConvTranspose Cos Cosh CumSum DFT DepthToSpace DequantizeLinear Div Dropout
    DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather
    GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater
    GreaterOrEqual GridSample HammingWindow HannWindow HardSigmoid HardSwish Hardmax Identity If
    InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log
    LogSoftmax Loop LpNormalization MatMul MatMulInteger Max MaxPool MaxRoiPool Mean
    MeanVarianceNormalization Min Mish Mod Mul Multinomial Neg NegativeLogLikelihoodLoss
    NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear
    RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1
    ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign Round STFT Scan Scatter
    ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax
    SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh
    ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where Xor works
operator Attention Bernoulli BitCast CausalConvWithState Col2Im ConcatFromSequence CumProd
    DeformConv Det GroupNormalization ImageDecoder LinearAttention LpPool MaxUnpool MelWeightMatrix
    Optional OptionalGetElement OptionalHasElement RMSNormalization RegexFullMatch RotaryEmbedding
    SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength
    SequenceMap SplitToSequence StringConcat StringNormalizer StringSplit TensorScatter
    TfIdfVectorizer refused
operator ai.onnx.ml::* ai.onnx.preview::* ai.onnx.preview.training::* refused
trait indexed-sequences yes
rule unsupported-operator local-functions refused
    "OpenVINO does not support the following ONNX operations; No conversion rule found for operations"

type floats integers bool string float8e4m3fn float8e5m2 int4 uint4 works
type float8e4m3fnuz float8e5m2fnuz float8e8m0 float4e2m1 float6e2m3 float6e3m2 int2 uint2 complex64
    complex128 refused
rule unsupported-type refused "Unsupported data type"
trait narrows-double yes
trait narrows-int64 yes
rule clamped-constant misread
rule narrowed-double narrowed-int64 warning

rule operator-type refused
operator Equal refused if type=string "unsupported src_prc: string"
operator QLinearMatMul refused if TS=float16 "Arguments do not have the same element type"
operator QuantizeLinear refused if T2=float8e4m3fn,float8e5m2 or T3=float8e4m3fn,float8e5m2
    "must be one of the supported types"
rule computed-literal refused
operator Dropout refused if training_mode=computed,folded
    "Non-constant training_mode input is not supported"
operator STFT refused if frame_step=computed,folded
    "frame_step input must be a scalar or Shape{1} constant"

rule uneven-if refused "CPU plug-in doesn't support If operation with dynamic rank"
rule maybe-uneven-if warning "CPU plug-in doesn't support If operation with dynamic rank"
rule dynamic-rank refused "CPU plug-in doesn't support Squeeze operation with dynamic rank"
rule rankless-input refused "CPU plug-in doesn't support Parameter operation with dynamic rank"
rule resize-coordinates refused "this type of coordinate transformation mode is not supported"
rule wrap-padding refused "Unsupported padding mode: [wrap]"
rule grid-sample-rank refused "The supported shape of the input data tensor is 4D"
rule col2im-rank refused
rule resize-antialias resize-aspect resize-exclude-outside peepholes dft-one-sided dft-axis misread
rule fused-division integer-relu empty-boxes implicit-sampling-ratio misread

rule grid-sample-mode refused "is not a member of enum op::v9::GridSample::InterpolationMode"
rule normalization-outputs refused
    "LayerNormalization expects 1 output tensor to be used in a model"
rule training-mode refused "Training mode of BatchNormalization is not supported"
rule refused-reduction refused if reduction!=none "Unsupported value of attribute: `reduction`"
rule recurrent-layout pad-axes misread
rule blocked-dequantization allow-zero shared-output warning

release 2025.4
confirmed yes
opsets 1-23

release 2026.0
confirmed no

release 2026.5
confirmed yes
type float8e8m0 float4e2m1 works
rule grid-sample-mode normalization-outputs training-mode refused-reduction recurrent-layout
    pad-axes blocked-dequantization allow-zero shared-output works
include openvino-measured
source measured in OpenVINO 2025.4 and 2026.5
rule rankless-input refused "CPU plug-in doesn't support Parameter operation with dynamic rank"
source measured in OpenVINO 2026.5, on a model that was quantized per channel
operator QLinearMatMul refused if a_scale.rank=0 and b_scale.rank>0

release 2026.6
confirmed no
