# OpenCV's `dnn` module, on the CPU.
format 1
runtime opencv cv2 opencv-dnn
covers 5.1

include opencv-measured

trait slow-attention yes
trait naive-variance yes

source measured in OpenCV 5.1, on quantized classifiers
rule fused-quantized-product refused "bufidx >= 0 in function 'argTensor'"
operator com.microsoft::QGemm misread if C!=absent
operator com.microsoft::MatMulNBits refused if bits=2

source measured in OpenCV 5.1, on a whole encoder
rule fused-half-normalization refused "fastNorm: scale must match input type"
