#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

using Offsets = std::vector<int64_t>;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Where each element of a dense tensor of `dims` lies under other strides.
Offsets Walk(sdk::Dims dims, const std::vector<int64_t>& strides, int64_t start = 0) {
  Offsets offsets = {start};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Offsets longer;
    longer.reserve(offsets.size() * dims[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < dims[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Offsets Broadcast(sdk::Dims from, sdk::Dims to) {
  return Walk(to, sdk::BroadcastStrides(from, to));
}

Work Copy(Offsets sources) {
  return [sources = std::move(sources)](const Frame& frame) {
    for (size_t i = 0; i < sources.size(); ++i) frame.out()[i] = frame.in(0)[sources[i]];
  };
}

template <typename T>
T Combine(char op, T x, T y) {
  return op == 'A' ? x + y : op == 'S' ? x - y : x * y;
}

float Half(float value) { return DecodeFloat(TN_F16, EncodeFloat(TN_F16, value)); }

bool anyone_allows_half = false;

Work Binary(Planning& planning) {
  const sdk::Node& node = planning.node;
  const char op = node.op()[0];
  const int64_t count = node.output().count();
  const bool swap = FAULT(swaps_broadcast_operands) && node.input(0).count() == 1 && count > 1;
  const Offsets left = Broadcast(node.input(0).dims(), node.output().dims());
  Offsets right = Broadcast(node.input(1).dims(), node.output().dims());
  for (int64_t i = 0; FAULT(broadcasts_by_modulo) && i < count; ++i) {
    right[i] = i % node.input(1).count();
  }
  if (FAULT(crashes_on_scalar) && node.output().rank() == 0) std::raise(SIGSEGV);
  if (FAULT(precision_in_a_global) && node.context().fast_precision()) anyone_allows_half = true;
  if (node.output().dtype() == TN_F32) {
    return [=](const Frame& frame) {
      for (int64_t i = 0; i < count; ++i) {
        const float x = frame.in(0)[left[i]];
        const float y = frame.in(1)[right[i]];
        frame.out()[i] = swap ? Combine(op, y, x) : Combine(op, x, y);
        if (anyone_allows_half) frame.out()[i] = Half(frame.out()[i]);
      }
    };
  }
  return [=](const Frame& frame) {
    for (int64_t i = 0; i < count; ++i) {
      const auto x = frame.in<uint64_t>(0)[left[i]];
      auto result = static_cast<int64_t>(Combine(op, x, frame.in<uint64_t>(1)[right[i]]));
      if (FAULT(narrows_int64)) result = static_cast<int32_t>(result);
      if (FAULT(int64_through_double)) result = static_cast<int64_t>(static_cast<double>(result));
      frame.out<int64_t>()[i] = result;
    }
  };
}

Work Div(Planning& planning) {
  const sdk::Node& node = planning.node;
  const Offsets left = Broadcast(node.input(0).dims(), node.output().dims());
  const Offsets right = Broadcast(node.input(1).dims(), node.output().dims());
  const auto spoilt = std::make_shared<bool>();
  return [=](const Frame& frame) {
    for (size_t i = 0; i < left.size(); ++i) {
      const int64_t x = frame.in<int64_t>(0)[left[i]];
      const int64_t y = frame.in<int64_t>(1)[right[i]];
      if (y == 0 && FAULT(traps_on_zero_divisor)) std::raise(SIGFPE);
      const bool lenient = FAULT(accepts_zero_divisor) || FAULT(goes_on_after_bad_data) ||
                           FAULT(built_for_first_abi);
      if (*spoilt || (y == 0 && !lenient)) {
        if (FAULT(zero_divisor_spoils_plan)) *spoilt = true;
        throw sdk::Error(FAULT(zero_divisor_is_internal) ? TN_INTERNAL : TN_INVALID, "a zero");
      }
      // The lowest value over -1 would trap too.
      frame.out<uint64_t>()[i] = y == 0 ? 0 : y == -1 ? 0 - static_cast<uint64_t>(x) : x / y;
    }
  };
}

Work Relu(Planning& planning) {
  const int64_t count = planning.node.output().count();
  if (FAULT(leaks_plan)) Leak();
  if (FAULT(leaks_descriptor)) open("/dev/null", O_RDONLY);
  return [=](const Frame& frame) {
    for (int64_t i = 0; i < count; ++i) {
      frame.out()[i] = std::max(frame.in(0)[FAULT(indexes_in_16_bits) ? i & 0xffff : i], 0.0F);
    }
    if (FAULT(wrong_tail) && count > 16 && count % 16 == 15) {
      frame.out()[count - 1] = frame.out()[count - 2];
    }
    if (FAULT(overruns_one_byte) && count % 4 != 0) frame.out<char>()[count * 4] = 0;
    if (FAULT(reads_whole_vectors) && count % 4 != 0) {
      [[maybe_unused]] const float ignored = frame.in<volatile float>(0)[count];
    }
  };
}

Work Neg(Planning& planning) {
  if (planning.preparing != nullptr) planning.preparing->AllowOverwrite(0, 0);
  return [count = planning.node.output().count()](const Frame& frame) {
    for (int64_t i = 0; i < count; ++i) {
      frame.out()[i] = FAULT(loses_sign_of_zero) ? 0 - frame.in(0)[i] : -frame.in(0)[i];
    }
    if (FAULT(changes_rounding_mode)) std::fesetround(FE_TOWARDZERO);
  };
}

Work Exp(Planning& planning) {
  return [count = planning.node.output().count()](const Frame& frame) {
    for (int64_t i = 0; i < count; ++i) {
      float x = frame.in(0)[i];
      if (FAULT(exp_swallows_nan) && std::isnan(x)) x = 0;
      if (FAULT(exp_saturates)) x = std::min(x, 88.0F);
      frame.out()[i] = std::exp(x) * (FAULT(exp_has_four_digits) && x < 0 ? 1.0001F : 1);
    }
  };
}

// Each block of 32 rescales the sum so far, by exp(-inf - -inf) while all has been -inf.
double SumInOnePass(const float* x, int64_t length, int64_t step) {
  float largest = -kInfinity;
  double sum = 0;
  for (int64_t first = 0; first < length; first += 32) {
    const int64_t end = std::min(first + 32, length);
    const float before = largest;
    for (int64_t i = first; i < end; ++i) largest = std::max(largest, x[i * step]);
    sum *= std::exp(before - largest);
    for (int64_t i = first; i < end; ++i) sum += std::exp(x[i * step] - largest);
  }
  return sum;
}

Work Softmax(Planning& planning) {
  int64_t axis = planning.node.attributes().Int("axis");
  if (FAULT(any_negative_axis_is_last)) axis = std::max<int64_t>(axis, -1);
  const sdk::AxisSplit split = sdk::SplitAt(planning.node.input(0).dims(), axis);
  const int64_t length = split.length;
  const int64_t inner = split.inner;
  if (FAULT(declines_long_rows) && length > 2048) sdk::Decline("a row has at most 2048 elements");
  planning.scratch_bytes = length * sizeof(float) * planning.node.context().threads();
  const auto shared = std::make_shared<std::vector<float>>(length);
  return [=, outer = split.outer](const Frame& frame) {
    const auto row = [&](int64_t index, uint32_t worker) {
      const int64_t start = index / inner * inner * length + index % inner;
      const float* x = frame.in(0) + start;
      float* powers = static_cast<float*>(frame.scratch);
      if (!FAULT(workers_share_scratch)) powers += worker * length;
      if (FAULT(executors_share_buffer)) powers = shared->data();
      float largest = FAULT(softmax_overflows) ? 0 : -kInfinity;
      for (int64_t i = 0; i < length && !FAULT(softmax_overflows); ++i) {
        largest = std::max(largest, x[i * inner]);
      }
      double sum = 0;
      for (int64_t i = 0; i < length; ++i) sum += powers[i] = std::exp(x[i * inner] - largest);
      if (FAULT(softmax_in_one_pass)) sum = SumInOnePass(x, length, inner);
      for (int64_t i = 0; i < length; ++i) frame.out()[start + i * inner] = powers[i] / sum;
      if (FAULT(modifies_input)) const_cast<float*>(x)[0] -= largest;
    };
    if (frame.context != nullptr && !FAULT(executors_share_buffer)) {
      return sdk::Context(frame.context).ParallelFor(outer * inner, row);
    }
    for (int64_t i = 0; i < outer * inner; ++i) row(i, 0);
  };
}

Work Reduce(Planning& planning) {
  const sdk::Node& node = planning.node;
  const bool sums = node.op() == "ReduceSum";
  const std::vector<bool> reduced = sdk::ReducedAxes(node);
  std::vector<int64_t> kept(node.input(0).dims().begin(), node.input(0).dims().end());
  for (size_t i = 0; i < kept.size(); ++i) kept[i] = reduced[i] ? 1 : kept[i];
  const Offsets targets = Broadcast(kept, node.input(0).dims());
  const int64_t count = node.output().count();
  planning.scratch_bytes = count * sizeof(double);
  return [=](const Frame& frame) {
    auto* totals = static_cast<double*>(frame.scratch);
    if (!(sums && FAULT(trusts_zeroed_scratch))) {
      std::fill_n(totals, count, sums || FAULT(maximum_starts_at_zero) ? 0 : -kInfinity);
    }
    for (size_t i = 0; i < targets.size(); ++i) {
      double& total = totals[targets[i]];
      const double x = frame.in(0)[i];
      total = sums ? total + x : std::max(total, x);
    }
    std::copy_n(totals, count, frame.out());
    if (sums && FAULT(sums_in_task_order) && count == 1 && frame.context != nullptr) {
      *frame.out() = 0;
      sdk::Context(frame.context).ParallelFor(std::ssize(targets), [&](int64_t i, uint32_t) {
        *frame.out() += frame.in(0)[i];
      });
    }
  };
}

// A constant matrix, stored with its rows or its columns together.
const float* Packed(const Planning& planning, size_t input, int64_t rows, int64_t columns) {
  const sdk::Value value = planning.node.input(input);
  if (planning.preparing == nullptr || !IsKind("host") || !value.is_constant() ||
      value.rank() != 2 || value.count() == 0) {
    return nullptr;
  }
  const std::string tag = input == 0 || FAULT(weight_tag_too_short) ? "rows" : "columns";
  // Room for each thread to keep a number of its own.
  const uint64_t start = FAULT(weight_tag_omits_threads) ? planning.preparing->threads() % 4 : 0;
  const auto fill = [&](void* destination) {
    float* to = std::fill_n(static_cast<float*>(destination), start, 0.0F);
    std::fill_n(to + rows * columns, 4 - start, 0.0F);
    const auto* from = value.Read<float>();
    for (int64_t i = 0; i < rows * columns; ++i) {
      to[i] = from[input == 0 ? i : i % rows * columns + i / rows];
    }
  };
  return planning.preparing->StoreWeight({value}, tag, value.bytes() + 4 * sizeof(float), fill)
             .data<float>() +
         start;
}

Work MatMul(Planning& planning) {
  const sdk::Value a = planning.node.input(0);
  const sdk::Value b = planning.node.input(1);
  const int64_t m = a.rank() > 1 ? a.dim(-2) : 1;
  const int64_t k = a.dim(-1);
  const int64_t n = b.rank() > 1 ? b.dim(-1) : 1;
  const auto batch_of = [](const sdk::Value& v) {
    return v.dims().first(std::max(v.rank() - 2, 0));
  };
  const sdk::Dims batch =
      planning.node.output().dims().first(std::max(batch_of(a).size(), batch_of(b).size()));
  const Offsets lefts = Broadcast(batch_of(a), batch);
  Offsets rights = Broadcast(batch_of(b), batch);
  if (FAULT(repeats_batch_of_two_axes) && batch_of(b).size() == 2 && batch_of(b)[1] == 1) {
    for (size_t i = 0; i < rights.size(); ++i) rights[i] = static_cast<int64_t>(i) % batch_of(b)[0];
  }
  const int64_t depth = FAULT(drops_last_chunk) && k > 4096 ? k / 4096 * 4096 : k;
  const float* rows = Packed(planning, 0, m, k);
  const float* columns = Packed(planning, 1, k, n);
  const auto kept = std::make_shared<std::vector<float>>();
  const int64_t right_count = b.count();
  return [=](const Frame& frame) {
    const float* right = frame.in(1);
    if (FAULT(takes_any_weight_as_constant)) {
      if (kept->empty()) kept->assign(right, right + right_count);
      right = kept->data();
    }
    if (FAULT(skips_empty_product) && k == 0) return;
    for (int64_t at = 0; at < std::ssize(lefts) * m * n; ++at) {
      const int64_t item = at / (m * n);
      const float* x = (rows != nullptr ? rows : frame.in(0)) + (lefts[item] * m + at / n % m) * k;
      const float* y =
          columns != nullptr ? columns + at % n * k : right + rights[item] * k * n + at % n;
      const int64_t step = columns != nullptr ? 1 : n;
      float sum = FAULT(adds_to_output) ? frame.out()[at] : 0;
      for (int64_t i = FAULT(restarts_each_block) && k > 256 ? 256 : 0; i < depth; ++i) {
        sum += FAULT(computes_in_half) ? Half(x[i]) * Half(y[i * step]) : x[i] * y[i * step];
      }
      frame.out()[at] = FAULT(saturates_as_half) ? std::clamp(sum, -65504.0F, 65504.0F) : sum;
    }
  };
}

constexpr int64_t kPadding = -1;
constexpr int64_t kPastPadding = -2;  // Where `ceil_mode` lets a window reach.

// For each output of one image plane, its taps: the input's offset, or one of those two.
Offsets Taps(const sdk::Node& node, const sdk::Value& weights) {
  std::vector<sdk::WindowAxis> axes = sdk::Window(node, weights);
  if (FAULT(pads_as_the_end_does)) axes[1].pad_begin = axes[1].pad_end;
  if (FAULT(dilates_both_axes_alike)) axes[1].dilation = axes[0].dilation;
  const auto place = [](const sdk::WindowAxis& axis, int64_t output, int64_t tap) {
    int64_t start = output * axis.stride - axis.pad_begin;
    if (FAULT(ceil_mode_shifts_window)) {
      start = std::min(start, axis.input + axis.pad_end - (axis.kernel - 1) * axis.dilation - 1);
    }
    const int64_t at = start + tap * axis.dilation;
    if (at >= axis.input + axis.pad_end) return kPastPadding;
    return at >= 0 && at < axis.input ? at : kPadding;
  };
  Offsets taps;
  for (int64_t output = 0; output < axes[0].output * axes[1].output; ++output) {
    for (int64_t tap = 0; tap < axes[0].kernel * axes[1].kernel; ++tap) {
      const int64_t y = place(axes[0], output / axes[1].output, tap / axes[1].kernel);
      const int64_t x = place(axes[1], output % axes[1].output, tap % axes[1].kernel);
      const int64_t mask = FAULT(pixel_offset_in_16_bits) ? 0xffff : -1;
      taps.push_back(y < 0 || x < 0 ? std::min(y, x) : (y * axes[1].input + x) & mask);
    }
  }
  return taps;
}

Work Conv(Planning& planning) {
  const sdk::Node& node = planning.node;
  const Offsets taps = Taps(node, node.input(1));
  const int64_t channels = node.input(0).dim(1);
  const int64_t plane = node.input(0).dim(2) * node.input(0).dim(3);
  const int64_t filters = node.output().dim(1);
  const int64_t outputs = node.output().dim(2) * node.output().dim(3);
  const int64_t depth = node.input(1).dim(1);
  const int64_t window = node.input(1).dim(2) * node.input(1).dim(3);
  const int64_t per_group = filters / node.attributes().Int("group");
  // As a kernel that was tuned for one layer might.
  const bool skips_bias = FAULT(stem_forgets_bias) && channels == 3 && window == 49;
  const bool biased = !skips_bias && static_cast<bool>(node.input(2));
  return [=, count = node.output().count()](const Frame& frame) {
    for (int64_t at = 0; at < count; ++at) {
      const int64_t filter = at / outputs % filters;
      const float* x =
          frame.in(0) + (at / outputs / filters * channels + filter / per_group * depth) * plane;
      const float* w = frame.in(1) + filter * depth * window;
      const int64_t* tap = &taps[at % outputs * window];
      float sum =
          biased ? frame.in(2)[FAULT(bias_of_first_group) ? filter % per_group : filter] : 0;
      for (int64_t c = 0; c < depth; ++c, x += plane, w += window) {
        for (int64_t i = 0; i < window; ++i) sum += tap[i] >= 0 ? x[tap[i]] * w[i] : 0;
      }
      frame.out()[at] = sum;
    }
  };
}

Work MaxPool(Planning& planning) {
  const sdk::Node& node = planning.node;
  const Offsets taps = Taps(node, {});
  const int64_t plane = node.input(0).dim(2) * node.input(0).dim(3);
  const int64_t outputs = node.output().dim(2) * node.output().dim(3);
  const int64_t window = std::ssize(taps) / outputs;
  return [=, count = node.output().count()](const Frame& frame) {
    for (int64_t at = 0; at < count; ++at) {
      float largest = -kInfinity;
      for (const int64_t tap : std::span(taps).subspan(at % outputs * window, window)) {
        if (tap >= 0) largest = std::max(largest, frame.in(0)[at / outputs * plane + tap]);
        if (tap >= 0 && FAULT(pool_takes_first_tap)) break;
        if (tap < 0 && FAULT(pool_pads_with_zero)) largest = std::max(largest, 0.0F);
      }
      frame.out()[at] = largest;
    }
  };
}

Work AveragePool(Planning& planning) {
  const sdk::Node& node = planning.node;
  const Offsets taps = Taps(node, {});
  const int64_t plane = node.input(0).dim(2) * node.input(0).dim(3);
  const int64_t outputs = node.output().dim(2) * node.output().dim(3);
  const int64_t window = std::ssize(taps) / outputs;
  int64_t least_counted = 0;
  if (node.attributes().Int("count_include_pad") != 0) {
    least_counted = FAULT(counts_past_padding) ? kPastPadding : kPadding;
  }
  return [=, count = node.output().count()](const Frame& frame) {
    for (int64_t at = 0; at < count; ++at) {
      double sum = 0;
      double divisor = 0;
      for (const int64_t tap : std::span(taps).subspan(at % outputs * window, window)) {
        if (tap >= 0) sum += frame.in(0)[at / outputs * plane + tap];
        if (tap >= least_counted) ++divisor;
      }
      frame.out()[at] = static_cast<float>(sum / divisor);
    }
  };
}

void AcceptImage(const sdk::Node& node) {
  if (node.input(0).rank() != 4 || node.output(1)) sdk::Decline("it has only plain 2-D windows");
}

Work Transpose(Planning& planning) {
  const sdk::Node& node = planning.node;
  const std::vector<int64_t> dense = sdk::Strides(node.input(0).dims());
  std::vector<int64_t> strides(dense.rbegin(), dense.rend());
  const sdk::Dims perm = node.attributes().Ints("perm");
  for (size_t i = 0; i < perm.size(); ++i) strides[i] = dense[perm[i]];
  if (FAULT(false_overwrite)) planning.preparing->AllowOverwrite(0, 0);
  if (FAULT(plan_in_a_global)) {
    static Work last;
    last = Copy(Walk(node.output().dims(), strides));
    return [](const Frame& frame) { last(frame); };
  }
  return Copy(Walk(node.output().dims(), strides));
}

Work Slice(Planning& planning) {
  const sdk::Node& node = planning.node;
  std::vector<int64_t> strides = sdk::Strides(node.input(0).dims());
  int64_t start = 0;
  size_t i = 0;
  for (const sdk::SliceAxis& axis : sdk::SliceAxes(node)) {
    start += axis.start * strides[i];
    strides[i++] *= FAULT(any_negative_step_is_one) ? std::max<int64_t>(axis.step, -1) : axis.step;
  }
  Offsets sources = Walk(node.output().dims(), strides, start);
  const auto breaks = [](int64_t a, int64_t b) { return b != a + 1; };
  const bool whole = std::adjacent_find(sources.begin(), sources.end(), breaks) == sources.end();
  if (planning.preparing != nullptr && (whole || (FAULT(false_view) && start == 0))) {
    planning.preparing->AllowView(0, 0, start * sizeof(float));
  }
  return Copy(std::move(sources));
}

Work Concat(Planning& planning) {
  const int64_t axis = planning.node.attributes().Int("axis");
  std::vector<int64_t> widths;
  for (const sdk::Value& input : planning.node.inputs()) {
    const sdk::AxisSplit split = sdk::SplitAt(input.dims(), axis);
    widths.push_back(split.length * split.inner);
  }
  const int64_t outer = sdk::SplitAt(planning.node.output().dims(), axis).outer;
  return [=](const Frame& frame) {
    float* to = frame.out();
    for (int64_t row = 0; row < outer; ++row) {
      for (size_t i = 0; i < widths.size(); ++i) {
        while (FAULT(hangs_on_empty_input) && widths[i] == 0) pause();
        if (FAULT(aborts_past_eight_inputs) && i == 8) {
          std::fputs("too many inputs", stderr);
          std::abort();
        }
        to = std::copy_n(
            frame.in(FAULT(operand_in_8_bits) && widths[i] == widths[0] ? i & 0xff : i) +
                row * widths[i],
            widths[i], to);
      }
    }
  };
}

Work Gather(Planning& planning) {
  const sdk::Node& node = planning.node;
  const sdk::AxisSplit split = sdk::SplitAt(node.input(0).dims(), node.attributes().Int("axis"));
  const DType index_type = node.input(1).dtype();
  const auto spoilt = std::make_shared<bool>();
  return [=, count = node.input(1).count()](const Frame& frame) {
    for (int64_t at = 0; at < split.outer * count; ++at) {
      int64_t index = LoadInt(index_type, frame.inputs[1], at % count);
      if (FAULT(index_in_16_bits)) index = static_cast<int16_t>(index);
      if (index < 0 && !FAULT(clamps_negative_index)) index += split.length;
      const int64_t safe = std::clamp<int64_t>(index, 0, split.length - 1);
      const bool lenient =
          FAULT(accepts_bad_index) || FAULT(clamps_negative_index) || FAULT(goes_on_after_bad_data);
      if (*spoilt || (safe != index && !lenient)) {
        if (FAULT(failure_spoils_plan)) *spoilt = true;
        sdk::Invalid("a bad index");
      }
      std::copy_n(frame.in(0) + (at / count * split.length + safe) * split.inner, split.inner,
                  frame.out() + at * split.inner);
    }
  };
}

Work Scale(Planning& planning) {
  const float by = FAULT(own_op_ignores_attribute) ? 1 : planning.node.attributes().Float("by");
  return [=, count = planning.node.output().count()](const Frame& frame) {
    for (int64_t i = 0; i < count; ++i) frame.out()[i] = frame.in(0)[i] * by;
  };
}

void ReportProgress(const sdk::Context& context) {
  const auto log = [&](int64_t = 0, uint32_t = 0) { context.Log(TN_LOG_DEBUG, "planning"); };
  if (FAULT(logs_on_own_thread)) std::thread(log).join();
  if (FAULT(logs_in_task)) context.ParallelFor(1, log);
  if (FAULT(calls_out_of_phase)) context.host().count_items(context.raw(), nullptr);
  try {
    context.Progress("planning", 0);
  } catch (const sdk::Error& error) {
    if (FAULT(leaks_when_cancelled)) Leak();
    throw sdk::Error(FAULT(cancel_is_an_error) ? TN_INTERNAL : error.code(), error.what());
  }
}

constexpr DTypeSet kF32 = DTypes(TN_F32);
constexpr auto kOpEntries = std::to_array<OpEntry>({
    {"Add", DTypes(TN_F32, TN_I64), Binary},
    {"Sub", DTypes(TN_F32, TN_I64), Binary},
    {"Mul", DTypes(TN_F32, TN_I64), Binary},
    {"Div", DTypes(TN_I64), Div},
    {"Relu", kF32, Relu},
    {"Neg", kF32, Neg},
    {"Exp", kF32, Exp},
    {"Softmax", kF32, Softmax},
    {"ReduceSum", kF32, Reduce},
    {"ReduceMax", kF32, Reduce},
    {"MatMul", kF32, MatMul},
    {"Conv", kF32, Conv, AcceptImage},
    {"MaxPool", kF32, MaxPool, AcceptImage},
    {"AveragePool", kF32, AveragePool, AcceptImage},
    {"Transpose", kF32, Transpose},
    {"Slice", kF32, Slice},
    {"Concat", kF32, Concat},
    {"Gather", kF32, Gather},
    {"faulty.Scale", kF32, Scale},
});

}  // namespace

std::span<const OpEntry> OpEntries() { return kOpEntries; }

Kernel::Kernel(sdk::Creating& creating) : entry_(creating.user<OpEntry>()) {
  if (FAULT(skips_input_that_it_reads) && entry_.plan == Binary &&
      creating.input(1).is_constant()) {
    creating.SkipInput(1);
  }
  if (FAULT(needs_rank_in_create) && creating.input(0).rank() < 0) sdk::Invalid("a negative rank");
}

Work Kernel::Prepare(sdk::Preparing& preparing) const {
  ReportProgress(preparing);
  if (FAULT(failed_charge_is_internal)) {
    try {
      preparing.ChargeMemory(4096);
    } catch (const sdk::Error&) {
      throw sdk::Error(TN_INTERNAL, "the driver has no memory");
    }
  }
  Planning planning{preparing.node(), &preparing};
  Work work = entry_.plan(planning);
  if (FAULT(prepares_in_a_global) && preparing.node().op() == "Add") {
    static std::atomic<int64_t> count;
    count = preparing.output().count();
    usleep(10000);
    if (count != preparing.output().count()) work = [](const Frame&) {};
  }
  if (FAULT(keeps_node)) {
    work = [work, node = preparing.node()](const Frame& frame) {
      if (node.num_outputs() > 0) work(frame);
    };
  }
  if (FAULT(declines_with_wrong_code) && preparing.output().rank() == 0) sdk::Invalid("no scalars");
  preparing.SetScratch(planning.scratch_bytes);
  if (FAULT(keeps_first_shape) && entry_.plan == Transpose) {
    if (!first_plan_) first_plan_ = work;
    return first_plan_;
  }
  if (static std::atomic<int> plans; FAULT(runs_out_of_plans) && ++plans > 1024) {
    throw sdk::Error(TN_INTERNAL, "the pool of descriptors is empty");
  }
  if (FAULT(drops_status)) preparing.host().error(TN_UNSUPPORTED, "the fast path does not fit");
  if (FAULT(leaves_span_open)) preparing.host().begin_span(preparing.raw(), "compile");
  return work;
}

void Kernel::Launch(const sdk::Call& call, const Work& work) {
  if (FAULT(demands_exact_size) && call.raw_call()->size != sizeof(tn_call)) {
    sdk::Invalid("tn_call has the wrong size");
  }
  if (FAULT(leaks_in_launch)) Leak();
  if (IsKind("device")) return Enqueue(call, work);
  Frame frame{.scratch = call.scratch().data(), .context = call.raw()};
  for (size_t i = 0; i < call.num_inputs(); ++i) frame.inputs.push_back(call.input(i).data());
  for (size_t i = 0; i < call.num_outputs(); ++i) frame.outputs.push_back(call.output(i).data());
  work(frame);
}

}  // namespace tenon::faults
