// Linked into every sanitized program, since the tests run the command with no environment.
#pragma GCC visibility push(default)
extern "C" {

// The Abseil and protobuf libraries are not instrumented, so only their headers would keep up the
// annotations of their containers. Exit status 1 has a meaning of its own.
const char* __asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:exitcode=99";
}
const char* __ubsan_default_options() { return "print_stacktrace=1:exitcode=99"; }

// ONNX Runtime never frees what it learns about the processor. Naming the function would take a
// symbolizer, which is not found without an environment.
const char* __lsan_default_suppressions() { return "leak:libonnxruntime.so\n"; }
const char* __lsan_default_options() { return "print_suppressions=0"; }

}  // extern "C"
#pragma GCC visibility pop
