// Normalisations, the softmax family and the losses built on it.
#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"

namespace tenon::reference {
namespace {

template <typename Change>
void ChangeLines(const Call& call, const Change& change) {
  const Arg x = call.input(0);
  Write(call.output(), ChangeGroups(ReadFloats(x), x.dims(), {AxisOf(call, x)}, change));
}

template <void (*kChange)(Floats&)>
void AlongAxis(const Call& call) {
  ChangeLines(call, kChange);
}

void Hardmax(Floats& line) {
  const auto best = std::max_element(line.begin(), line.end(), SortsBefore<double>);
  std::fill(line.begin(), line.end(), 0);
  *best = 1;
}

void LpNormalization(const Call& call) {
  const auto p = static_cast<double>(call.attributes().Int("p"));
  ChangeLines(call, [p](Floats& line) {
    const double norm = LpNorm(line, p);
    for (double& value : line) value = norm == 0 ? 0 : value / norm;
  });
}

struct Moments {
  double mean;
  double variance;
};

double MeanSquareAround(double centre, const Floats& group) {
  double sum = 0;
  for (const double value : group) sum += (value - centre) * (value - centre);
  return sum / static_cast<double>(group.size());
}

Moments MomentsOf(const Floats& group) {
  const double mean = Sum(group) / static_cast<double>(group.size());
  return {mean, MeanSquareAround(mean, group)};
}

// Returns the inverse of the standard deviation.
double Standardize(Floats& group, Moments moments, double epsilon) {
  const double inverse = 1 / std::sqrt(moments.variance + epsilon);
  for (double& value : group) value = (value - moments.mean) * inverse;
  return inverse;
}

// Applies input 1 as the scale and input 2, if there is one, as the bias. Both are seen as having
// `dims` if that is given.
void WriteScaled(const Call& call, Floats values, Dims dims = {}) {
  const auto broadcast = [&](Arg input) {
    return Pick(ReadFloats(input),
                BroadcastOffsets(dims.empty() ? input.dims() : dims, call.output().dims()));
  };
  const Floats scale = broadcast(call.input(1));
  for (size_t i = 0; i < values.size(); ++i) values[i] *= scale[i];
  if (call.input(2)) {
    const Floats bias = broadcast(call.input(2));
    for (size_t i = 0; i < values.size(); ++i) values[i] += bias[i];
  }
  Write(call.output(), values);
}

// [channels, 1, 1, ...], which broadcasts along axis 1 of `x`.
Ints ChannelDims(Arg x) {
  Ints dims(x.rank() - 1, 1);
  dims[0] = x.dim(1);
  return dims;
}

void BatchNormalization(const Call& call) {
  const Arg x = call.input(0);
  const double epsilon = call.attributes().Float("epsilon");
  const double momentum = call.attributes().Float("momentum");
  const bool training = call.attributes().Int("training_mode") != 0;
  Floats means = ReadFloats(call.input(3));
  Floats variances = ReadFloats(call.input(4));
  Ints axes = AxesFrom(2, x);
  axes.push_back(0);
  size_t channel = 0;
  Floats y = ChangeGroups(ReadFloats(x), x.dims(), axes, [&](Floats& group) {
    double& mean = means[channel];
    double& variance = variances[channel++];
    const Moments moments = training ? MomentsOf(group) : Moments{mean, variance};
    Standardize(group, moments, epsilon);
    mean = mean * momentum + moments.mean * (1 - momentum);
    variance = variance * momentum + moments.variance * (1 - momentum);
  });
  WriteScaled(call, std::move(y), ChannelDims(x));
  Write(call.output(1), means);
  Write(call.output(2), variances);
}

// InstanceNormalization is the case of one group for each channel.
void GroupNormalization(const Call& call) {
  const Arg x = call.input(0);
  const double epsilon = call.attributes().Float("epsilon");
  const int64_t groups = x.dim(0) * call.attributes().Int("num_groups", x.dim(1));
  const auto standardize = [&](Floats& group) { Standardize(group, MomentsOf(group), epsilon); };
  WriteScaled(call, ChangeGroups(ReadFloats(x), Ints{groups, x.count() / groups}, {1}, standardize),
              ChannelDims(x));
}

void LayerNormalization(const Call& call) {
  const Arg x = call.input(0);
  const double epsilon = call.attributes().Float("epsilon");
  Floats means;
  Floats inverses;
  const auto standardize = [&](Floats& group) {
    const Moments moments = MomentsOf(group);
    means.push_back(moments.mean);
    inverses.push_back(Standardize(group, moments, epsilon));
  };
  WriteScaled(call,
              ChangeGroups(ReadFloats(x), x.dims(), AxesFrom(AxisOf(call, x), x), standardize));
  Write(call.output(1), means);
  Write(call.output(2), inverses);
}

void RmsNormalization(const Call& call) {
  const Arg x = call.input(0);
  const double epsilon = call.attributes().Float("epsilon");
  const auto divide = [&](Floats& group) {
    Standardize(group, {0, MeanSquareAround(0, group)}, epsilon);
  };
  WriteScaled(call, ChangeGroups(ReadFloats(x), x.dims(), AxesFrom(AxisOf(call, x), x), divide));
}

void MeanVarianceNormalization(const Call& call) {
  constexpr double kEpsilon = 1e-9;  // That of the function with which ONNX defines the op.
  const Arg x = call.input(0);
  const Ints axes = AxesOr(call.attributes().Ints("axes"), x.rank(), x.rank());
  const auto standardize = [](Floats& group) {
    const Moments moments = MomentsOf(group);
    const double deviation = std::sqrt(moments.variance) + kEpsilon;
    for (double& value : group) value = (value - moments.mean) / deviation;
  };
  Write(call.output(), ChangeGroups(ReadFloats(x), x.dims(), axes, standardize));
}

void Lrn(const Call& call) {
  const Arg x = call.input(0);
  const int64_t size = call.attributes().Int("size");
  const double alpha = call.attributes().Float("alpha") / static_cast<double>(size);
  const double beta = call.attributes().Float("beta");
  const double bias = call.attributes().Float("bias");
  Pacer pacer(call);
  const auto normalize = [&](Floats& line) {
    const Floats channels = line;
    for (int64_t c = 0; c < std::ssize(line); ++c) {
      double sum = 0;
      pacer.Count(std::min(size, std::ssize(line)));
      const int64_t last = std::min(c + size / 2, std::ssize(line) - 1);
      for (int64_t i = std::max<int64_t>(c - (size - 1) / 2, 0); i <= last; ++i) {
        sum += channels[i] * channels[i];
      }
      line[c] /= std::pow(bias + alpha * sum, beta);
    }
  };
  Write(call.output(), ChangeGroups(ReadFloats(x), x.dims(), {1}, normalize));
}

void WriteLoss(const Call& call, const Floats& log_probabilities) {
  const Arg x = call.input(0);
  const Ints targets = ReadInts(call.input(1));
  const Floats weights = ReadFloats(call.input(2));
  const bool ignores = call.attributes().Has("ignore_index");
  const int64_t ignored = call.attributes().Int("ignore_index");
  const Groups samples(x.dims(), {1});
  Floats losses(targets.size());
  double total_weight = 0;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    if (ignores && targets[i] == ignored) continue;
    const int64_t target = CheckedOffset(targets[i], x.dim(1));
    const double weight = weights.empty() ? 1 : weights[target];
    losses[i] = -log_probabilities[samples.Offset(i, target)] * weight;
    total_weight += weight;
  }
  const std::string_view reduction = call.attributes().String("reduction");
  if (reduction != "none") losses = {Sum(losses) / (reduction == "mean" ? total_weight : 1)};
  Write(call.output(), losses);
}

void NegativeLogLikelihoodLoss(const Call& call) { WriteLoss(call, ReadFloats(call.input(0))); }

void SoftmaxCrossEntropyLoss(const Call& call) {
  const Arg x = call.input(0);
  const Floats log_probabilities = ChangeGroups(ReadFloats(x), x.dims(), {1}, LogSoftmax);
  WriteLoss(call, log_probabilities);
  Write(call.output(1), log_probabilities);
}

constexpr Kernel kKernels[] = {
    {"BatchNormalization", kFloats, BatchNormalization},
    {"GroupNormalization", kFloats, GroupNormalization},
    {"Hardmax", kFloats, AlongAxis<Hardmax>},
    {"InstanceNormalization", kFloats, GroupNormalization},
    {"LRN", kFloats, Lrn},
    {"LayerNormalization", kFloats, LayerNormalization},
    {"LogSoftmax", kFloats, AlongAxis<LogSoftmax>},
    {"LpNormalization", kFloats, LpNormalization},
    {"MeanVarianceNormalization", kFloats, MeanVarianceNormalization},
    {"NegativeLogLikelihoodLoss", kFloats, NegativeLogLikelihoodLoss},
    {"RMSNormalization", kFloats, RmsNormalization},
    {"Softmax", kFloats, AlongAxis<Softmax>},
    {"SoftmaxCrossEntropyLoss", kFloats, SoftmaxCrossEntropyLoss},
};

}  // namespace

Family NormalizationKernels() { return kKernels; }

}  // namespace tenon::reference
