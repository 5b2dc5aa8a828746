// Each `fields` lists a struct once, for JSON and for packing, and for both directions. JSON leaves an `optional` field
// out when it is empty or zero.
#pragma once

#include "harness/verdict/result.h"

namespace opsweep {

void fields(Mismatch& m, auto& io) {
  io("index", m.index);
  io("got", m.got);
  io("expected", m.expected);
  io("bound", m.bound);
}

void fields(ErrorStats& e, auto& io) {
  io("worst_ratio", e.worst_ratio);
  io("max_abs", e.max_abs);
  io("mean_signed", e.mean_signed);
  io("mismatches", e.mismatches);
  io.optional("first_mismatches", e.first_mismatches);
}

void fields(Timing& t, auto& io) {
  io("median_ns", t.median_ns);
  io("q1_ns", t.q1_ns);
  io("q3_ns", t.q3_ns);
  io("samples", t.samples);
  io("clock", t.clock);
  io("cache", t.cache);
  io("prepare_ns", t.prepare_ns);
  io("bytes", t.bytes);
  io("operations", t.operations);
  io("gb_per_s", t.gb_per_s);
  io.optional("share_of_copy", t.share_of_copy);
  io.optional("share_of_peak", t.share_of_peak);
  io.optional("min_ns", t.min_ns);
  io.optional("control_ns", t.control_ns);
  io.optional("beats_limits", t.beats_limits);
}

void fields(Known& k, auto& io) {
  io("reason", k.reason);
  io("status", k.status);
  io.optional("status_is_listed", k.status_is_listed);
}

void fields(Result& r, auto& io) {
  io.required("id", r.id);
  io("op", r.op);
  io.required("backend", r.backend);
  io("variant", r.variant);
  io.required("status", r.status);
  io.verbatim("params", r.params);
  io.optional("error", r.error);
  io.optional("timing", r.timing);
  io.optional("tolerance", r.tolerance);
  io.optional("arithmetic", r.arithmetic);
  io.optional("bound", r.bound);
  io.optional("meets", r.meets);
  io.optional("probes", r.probes);
  io.optional("reason", r.reason);
  io.optional("repro", r.repro);
  io.optional("known", r.known);
  io.optional("threads", r.threads);
  io.optional("after", r.after);
  io.optional("files_stamp", r.files_stamp);
  io.optional("not_offered", r.not_offered);
  io("duration_ns", r.duration_ns);
}

}  // namespace opsweep
