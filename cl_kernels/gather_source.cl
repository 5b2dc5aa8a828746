// Where a work-item of gather reads. The input is outer x length x inner, and the output outer x picks x inner.
#pragma once

#include "divisor.cl"

typedef struct {
  Divisor items_per_pick, picks;
  uint items, length;
} Gather;
CHECK_HOST_SIZE(Gather);

#define OUT_OF_RANGE UINT_MAX

// The work-item that would read the same elements if the input were copied as it is, or OUT_OF_RANGE.
INLINE uint source_item(Gather gather, Input indices, uint item) {
  const uint pick = quotient(item, gather.items_per_pick);
  const int given = load_int(indices, S32, modulo(pick, gather.picks));
  // An index that is still negative wraps to a huge one.
  const uint index = (uint)given + (given < 0 ? gather.length : 0);
  if (index >= gather.length) return OUT_OF_RANGE;
  return (quotient(pick, gather.picks) * gather.length + index) * gather.items_per_pick.value +
         modulo(item, gather.items_per_pick);
}
