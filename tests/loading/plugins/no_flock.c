/* Preloaded, it makes every flock fail with the error number in FLOCK_ERROR. */
#include <errno.h>
#include <stdlib.h>

#include "tenon/base.h"

TENON_API int flock(int file, int operation) {
  (void)file;
  (void)operation;
  const char* number = getenv("FLOCK_ERROR");
  errno = number != NULL ? (int)strtol(number, NULL, 10) : ENOSYS;
  return -1;
}
