/* Preloaded, it gives the file that FAKE_CPUINFO names in place of /proc/cpuinfo. */
#define _GNU_SOURCE /* For fopen64 and RTLD_NEXT. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE* fopen(const char* path, const char* mode) {
  FILE* (*real)(const char*, const char*) = (FILE * (*)(const char*, const char*)) dlsym(RTLD_NEXT, "fopen");
  return real(strcmp(path, "/proc/cpuinfo") == 0 ? getenv("FAKE_CPUINFO") : path, mode);
}

/* Builds of the C++ library differ in which of the two they call. */
FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }
