// The reduce kernels in which the work-items of a group cooperate. This file gathers them into one program:
//   reduce_along.cl   along_lines: lines are contiguous
//   reduce_across.cl  across_lines: lines are strided
//   reduce_short.cl   short_lines: lines are contiguous, and too short to share
//   reduce_parts.cl   merge_parts: the second launch, for outputs that were split into parts
// Every merge has a fixed order, so each run gives the same bits.
//
// Build options: those of reduce_forms.cl, and
//   WIDTH       elements in a packet
//   IN_FLIGHT   packets that a work-item loads together
//   RAGGED      the rows of a matrix are not whole packets, and the kernels take the path that is made for that
//   PARTS       whether outputs are split, and who merges the parts; see reduce_parts.cl
//   ONE_MATRIX  the input is a single matrix
// The last two are options, and not arguments, to keep the machine code short. With cold caches, a small problem spends
// longer fetching instructions than data.
#include "reduce_across.cl"
#include "reduce_along.cl"
#include "reduce_parts.cl"
#include "reduce_short.cl"
