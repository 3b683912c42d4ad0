/* Bytes in; bytes and a JSON report out. For other languages, and for hosts whose protobuf or C++
 * library is not ours. Any thread with 1 MiB of stack may call it. It never throws, aborts or
 * prints.
 *
 *   onnxmend_result* result = onnxmend_fix(bytes, size, "{\"target\": \"tensorrt\"}");
 *   if (onnxmend_status(result) != ONNXMEND_ERROR)
 *     fwrite(onnxmend_model(result), 1, onnxmend_model_size(result), file);
 *   onnxmend_free(result);
 */
#ifndef ONNXMEND_C_API_H
#define ONNXMEND_C_API_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size) */
#include <stddef.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef struct onnxmend_result onnxmend_result;

/* As the command's exit status. */
enum { ONNXMEND_NO_KNOWN_BLOCKER = 0, ONNXMEND_BLOCKERS_REMAIN = 1, ONNXMEND_ERROR = 2 };

/* `model` is a serialized ModelProto with its weights inside, and is not kept. `options` is NULL or
 * a JSON object. Its values, and the report, are those of the command; see docs/command.md.
 *
 *   strings           "target", "roi_align"
 *   a number          "opset"
 *   booleans          "fixed_size", "float16", "bfloat16", "float32", "convert_io", "dequantize",
 *                     "fuse"
 *   true, or a name   "free_batch"
 *   lists of strings  "assume", "avoid", "bounds", "input_shapes", "keep", "keep_float32",
 * "define", "passes", "skip", "from_values", "to_values", "add_outputs", "input_values", "rename",
 * "retype", and "inputs": files on which "float16" measures ranges
 *
 * The result is NULL if memory ran out. The functions below take that as an error like any other.
 */
onnxmend_result* onnxmend_fix(const void* model, size_t size, const char* options);
onnxmend_result* onnxmend_check(const void* model, size_t size, const char* options);

/* The keys are "command", "runtime", "match" and "target" (strings), "timeout", "atol", "rtol",
 * "norm_tol" and "seed" (numbers), "anonymize" and "inputs"; see docs/reduce.md. The result holds
 * the small model. */
onnxmend_result* onnxmend_reduce(const void* model, size_t size, const char* options);
/* The status is 0 if the models are the same, and 1 if they differ. */
onnxmend_result* onnxmend_diff(const void* a, size_t a_size, const void* b, size_t b_size);

int onnxmend_status(const onnxmend_result* result);
/* What these return lives as long as the result, and is empty where there is nothing. */
const char* onnxmend_error(const onnxmend_result* result);
const char* onnxmend_report(const onnxmend_result* result);
const void* onnxmend_model(const onnxmend_result* result);
size_t onnxmend_model_size(const onnxmend_result* result);

void onnxmend_free(onnxmend_result* result);

/* "1.2.3" */
const char* onnxmend_version(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
