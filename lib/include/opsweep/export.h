#pragma once

// Everything without this mark is hidden in libopsweep.so.
#define OPSWEEP_API __attribute__((visibility("default")))
