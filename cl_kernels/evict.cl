// Empties the device's caches before a timed run, by reading a buffer that is larger than they are.
//
// The first run also writes the buffer, with different words everywhere: pages that were never written, or are equal,
// can all be one page of memory. Later runs find those words and only read, so they leave no dirty cache lines for the
// timed kernel to write back.
kernel void read_all(global uint4* pool) {
  const uint4 expected = 4 * (uint)get_global_id(0) + (uint4)(1, 2, 3, 4);
  if (any(pool[get_global_id(0)] != expected)) pool[get_global_id(0)] = expected;
}
