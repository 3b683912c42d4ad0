#include "cli/grammar.h"

int main(int argc, char** argv) { return onnxmend::cli::Run(argc, argv); }
