// Compiled with the include path of the passes, where it must fail.
#include "lib/ir/words.h"
