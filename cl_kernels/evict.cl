// Reads a pool that is larger than the caches. Reading leaves no dirty lines for the timed kernel to write back.
kernel void read_all(global uint4* pool) {
  const uint4 words = pool[get_global_id(0)];
  // As good as never true, but the compiler must load the words to know.
  if (all(words == (uint4)(0x6F70u, 0x7377u, 0x6565u, 0x7021u))) pool[get_global_id(0)] = 0;
}
