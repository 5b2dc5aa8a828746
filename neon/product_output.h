// From a strip of sums to the output. Part of product.cpp.

/// Stores `make(column)(sums)` for each vector of the strip's columns.
template <class Sum, class Out, class Make>
HWY_INLINE void finish_columns(const StripOutput& strip, Make make) {
  const size_t width = round_up(strip.columns, lanes);
  const size_t pitch = strip.task.out_channels();
  for (size_t column = 0; column < strip.columns; column += lanes) {
    const auto result = make(column);
    const size_t count = std::min(lanes, strip.columns - column);
    const Sum* sums = static_cast<const Sum*>(strip.sums) + column;
    const Sum* const end = sums + strip.pixels * width;
    Out* out = static_cast<Out*>(strip.output) + column;
    if (count == lanes) {
      for (; sums != end; sums += width, out += pitch) store(result(load(sums)), out);
    } else {
      for (; sums != end; sums += width, out += pitch) store(result(load(sums)), out, count);
    }
  }
}

inline void finish_floats(const StripOutput& strip) {
  const Floats low = splat(strip.task.clamp[0]);
  const Floats high = splat(strip.task.clamp[1]);
  finish_columns<float, float>(strip, [&](size_t /*column*/) OPSWEEP_INLINE {
    return [&](Floats sums) OPSWEEP_INLINE { return at_most(at_least(sums, low), high); };
  });
}

inline void finish_exact_sums(const StripOutput& strip) {
  finish_columns<int32_t, int32_t>(strip, [&](size_t column) OPSWEEP_INLINE {
    return [biases = load(strip.biases + column)](Ints sums) OPSWEEP_INLINE { return saturating_add(sums, biases); };
  });
}

template <class Code, Rounding Mode, bool Quick>
void finish_codes(const StripOutput& strip) {
  const ops::ProductTask& task = strip.task;
  const CodeClamp clamp(task.output.dtype, task.output.qinfo.offset, task.code_clamp.lowest, task.code_clamp.highest);
  const auto rescale_at = [&](size_t column) OPSWEEP_INLINE {
    return Rescale<Mode, Quick>(load(strip.multipliers + column), load(strip.shifts + column));
  };
  if constexpr (Quick && tile_vectors == 4) {
    if (strip.columns == block) {
      const Four<Rescale<Mode, Quick>> rescale{rescale_at(0), rescale_at(lanes), rescale_at(2 * lanes),
                                               rescale_at(3 * lanes)};
      const size_t pitch = task.out_channels();
      const auto* sums = static_cast<const int32_t*>(strip.sums);
      auto* out = static_cast<uint8_t*>(strip.output);
      for (const int32_t* const end = sums + strip.pixels * block; sums != end; sums += block, out += pitch) {
        const Four<Ints> v = load_block(sums);
        hn::StoreU(clamp.bytes<Code, true>({rescale.a(v.a), rescale.b(v.b), rescale.c(v.c), rescale.d(v.d)}), db, out);
      }
      return;
    }
  }
  finish_columns<int32_t, Code>(strip, [&](size_t column) OPSWEEP_INLINE {
    return [&clamp, rescale = rescale_at(column), biases = load(strip.biases + column)](Ints sums)
               OPSWEEP_INLINE { return clamp(rescale(Quick ? sums : saturating_add(sums, biases))); };
  });
}

template <bool Quick>
auto* finish_for(const ops::ProductTask& task) {
  using enum DataType;
  if (task.output.dtype == f32) return &finish_floats;
  if (task.output.dtype == s32) return &finish_exact_sums;
  return with_storage<qasymm8, qasymm8_signed>(task.output.dtype, [&]<class Code>() {
    return task.rounding == Rounding::single_rounding ? &finish_codes<Code, Rounding::single_rounding, Quick>
                                                      : &finish_codes<Code, Rounding::double_rounding, Quick>;
  });
}
