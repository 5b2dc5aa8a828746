/* Preloaded, it gives the file that FAKE_CPUINFO names in place of /proc/cpuinfo. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for fopen64 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
FILE* fopen64(const char* path, const char* mode) {
  return fopen(strcmp(path, "/proc/cpuinfo") == 0 ? getenv("FAKE_CPUINFO") : path, mode);
}
