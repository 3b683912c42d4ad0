format 1
runtime rigid
extends onnxruntime
input int16 refused
rule dynamic-input refused
