#pragma once

// Everything without this mark is hidden in libopsweep.so.
#define OPSWEEP_API __attribute__((visibility("default")))

// Marks a struct that has grown since release 1. Functions that take it get new symbols, and the library keeps the old
// ones for programs that were built with the smaller struct.
#define OPSWEEP_SINCE_2 __attribute__((abi_tag("v2")))
