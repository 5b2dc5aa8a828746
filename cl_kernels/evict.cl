// Empties the device's caches before a timed run, by reading a buffer that is larger than they are. Reading leaves no
// dirty cache lines for the timed kernel to write back.
kernel void read_all(global uint4* pool) {
  const uint4 words = pool[get_global_id(0)];
  // The pattern is arbitrary and almost never matches. It only stops the compiler from removing the load.
  if (all(words == (uint4)(0x6F70u, 0x7377u, 0x6565u, 0x7021u))) pool[get_global_id(0)] = 0;
}
