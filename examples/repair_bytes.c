/* Repairs a model for TensorRT through the C API: repair_bytes IN OUT */
#include <stdio.h>
#include <stdlib.h>

#include "onnxmend/c_api.h"

int main(int argc, char** argv) {
  FILE* input = argc == 3 ? fopen(argv[1], "rb") : NULL;
  if (!input || fseek(input, 0, SEEK_END) != 0) return ONNXMEND_ERROR;
  size_t size = (size_t)ftell(input);
  char* bytes = (char*)malloc(size);
  rewind(input);
  size = bytes ? fread(bytes, 1, size, input) : 0;
  fclose(input);

  onnxmend_result* result = onnxmend_fix(bytes, size, "{\"target\": \"tensorrt-8.6\"}");
  int status = onnxmend_status(result);
  fputs(status == ONNXMEND_ERROR ? onnxmend_error(result) : onnxmend_report(result), stdout);

  FILE* output = status == ONNXMEND_ERROR ? NULL : fopen(argv[2], "wb");
  size = onnxmend_model_size(result);
  if (!output || fwrite(onnxmend_model(result), 1, size, output) != size || fclose(output) != 0)
    status = ONNXMEND_ERROR;
  onnxmend_free(result);
  free(bytes);
  return status;
}
