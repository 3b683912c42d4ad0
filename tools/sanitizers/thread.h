// Under ThreadSanitizer protobuf gives each message a member more, which libonnx's messages lack.
#pragma once
#include <absl/base/config.h>
#undef ABSL_HAVE_THREAD_SANITIZER
