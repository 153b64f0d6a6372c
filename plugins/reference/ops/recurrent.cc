// RNN, GRU and LSTM.
#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string>
#include <string_view>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"

namespace tenon::reference {
namespace {

struct Activation {
  std::string_view name;
  int parameters;  // How many of alpha and beta it takes.
  double alpha;
  double beta;
  double (*function)(double x, double alpha, double beta);

  double operator()(double x) const { return function(x, alpha, beta); }
};

constexpr Activation kActivations[] = {
    {"Affine", 2, 1, 0, [](double x, double a, double b) { return a * x + b; }},
    {"Elu", 1, 1, 0, [](double x, double a, double) { return Elu(x, a); }},
    {"HardSigmoid", 2, 0.2, 0.5, HardSigmoid},
    {"LeakyRelu", 1, 0.01, 0, [](double x, double a, double) { return LeakyRelu(x, a); }},
    {"Relu", 0, 0, 0, [](double x, double, double) { return Max(x, 0.0); }},
    {"ScaledTanh", 2, 1, 1, [](double x, double a, double b) { return a * std::tanh(b * x); }},
    {"Sigmoid", 0, 0, 0, [](double x, double, double) { return Sigmoid(x); }},
    {"Softplus", 0, 0, 0, [](double x, double, double) { return Softplus(x); }},
    {"Softsign", 0, 0, 0, [](double x, double, double) { return Softsign(x); }},
    {"Tanh", 0, 0, 0, [](double x, double, double) { return std::tanh(x); }},
    {"ThresholdedRelu", 1, 1, 0, [](double x, double a, double) { return ThresholdedRelu(x, a); }},
};

Activation FindActivation(std::string_view name) {
  for (const Activation& row : kActivations) {
    if (row.name == name) return row;
  }
  Invalid("there is no activation \"" + std::string(name) + '"');
}

// Those of every direction. Each takes the next alpha and beta only if it has a use for them.
std::vector<Activation> ReadActivations(AttributeView attributes, int64_t directions,
                                        std::initializer_list<std::string_view> defaults) {
  const auto names = attributes.Strings("activations");
  const auto alphas = attributes.Floats("activation_alpha");
  const auto betas = attributes.Floats("activation_beta");
  size_t next_alpha = 0;
  size_t next_beta = 0;
  std::vector<Activation> activations;
  for (size_t i = 0; i < directions * defaults.size(); ++i) {
    Activation activation = FindActivation(
        i < names.size() ? ToStringView(names[i]) : defaults.begin()[i % defaults.size()]);
    if (activation.parameters > 0 && next_alpha < alphas.size())
      activation.alpha = alphas[next_alpha++];
    if (activation.parameters > 1 && next_beta < betas.size()) activation.beta = betas[next_beta++];
    activations.push_back(activation);
  }
  return activations;
}

// The weights of one direction. A gate is a block of `hidden` rows.
class Cell {
 public:
  Cell(const Call& call, int64_t direction, std::span<const Activation> activations)
      : attributes_(call.attributes()),
        activations_(activations),
        hidden_(call.input(2).dim(2)),
        rows_(call.input(2).dim(1)),
        clip_(attributes_.Has("clip") ? attributes_.Float("clip") : kInfinity),
        w_(Block(call.input(1), direction, CountFrom(call.input(1), 1))),
        r_(Block(call.input(2), direction, rows_ * hidden_)),
        b_(Block(call.input(3), direction, 2 * rows_)),
        p_(Block(call.input(7), direction, 3 * hidden_)) {}

  void Rnn(const Floats& x, Floats& h, Floats& /*c*/) const {
    const Floats before = h;
    for (int64_t i = 0; i < hidden_; ++i) h[i] = Activate(0, Gate(0, i, x, before));
  }

  void Gru(const Floats& x, Floats& h, Floats& /*c*/) const {
    const bool linear_before_reset = attributes_.Int("linear_before_reset") != 0;
    const Floats before = h;
    Floats reset(hidden_);
    Floats kept(hidden_);
    for (int64_t i = 0; i < hidden_; ++i) {
      reset[i] = Activate(0, Gate(1, i, x, before));
      kept[i] = reset[i] * before[i];
    }
    for (int64_t i = 0; i < hidden_; ++i) {
      const double update = Activate(0, Gate(0, i, x, before));
      const double past =
          linear_before_reset ? reset[i] * FromState(2, i, before) : FromState(2, i, kept);
      h[i] = (1 - update) * Activate(1, FromInput(2, i, x) + past) + update * before[i];
    }
  }

  void Lstm(const Floats& x, Floats& h, Floats& c) const {
    enum { kInput, kOutput, kForget, kCell };
    const bool coupled = attributes_.Int("input_forget") != 0;
    const Floats before = h;
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto peeping = [&](int gate) {
        return Activate(0, Gate(gate, i, x, before) + p_[gate * hidden_ + i] * c[i]);
      };
      const double input = peeping(kInput);
      const double forget = coupled ? 1 - input : peeping(kForget);
      c[i] = forget * c[i] + input * Activate(1, Gate(kCell, i, x, before));
      h[i] = peeping(kOutput) * activations_[2](c[i]);
    }
  }

 private:
  static Floats Block(Arg from, int64_t direction, int64_t size) {
    return from ? Pick(ReadFloats(from), Progression(size), direction * size) : Floats(size);
  }
  static double Dot(const Floats& matrix, int64_t row, const Floats& vector) {
    double sum = 0;
    for (size_t k = 0; k < vector.size(); ++k) sum += matrix[row * vector.size() + k] * vector[k];
    return sum;
  }

  double FromInput(int gate, int64_t i, const Floats& x) const {
    return Dot(w_, gate * hidden_ + i, x) + b_[gate * hidden_ + i];
  }
  double FromState(int gate, int64_t i, const Floats& h) const {
    return Dot(r_, gate * hidden_ + i, h) + b_[rows_ + gate * hidden_ + i];
  }
  double Gate(int gate, int64_t i, const Floats& x, const Floats& h) const {
    return FromInput(gate, i, x) + FromState(gate, i, h);
  }
  double Activate(size_t which, double x) const {
    return activations_[which](Min(Max(x, -clip_), clip_));
  }

  AttributeView attributes_;
  std::span<const Activation> activations_;
  int64_t hidden_;
  int64_t rows_;
  double clip_;
  Floats w_, r_, b_, p_;
};

using Step = void (Cell::*)(const Floats& x, Floats& h, Floats& c) const;

void Recur(const Call& call, Step step, std::initializer_list<std::string_view> defaults) {
  const Arg input = call.input(0);
  const bool batch_first = call.attributes().Int("layout") != 0;
  const int64_t steps = input.dim(batch_first ? 1 : 0);
  const int64_t batch = input.dim(batch_first ? 0 : 1);
  const int64_t directions = call.input(2).dim(0);
  const int64_t hidden = call.input(2).dim(2);
  const std::vector<Activation> activations =
      ReadActivations(call.attributes(), directions, defaults);
  const Ints lengths = call.input(4) ? ReadInts(call.input(4)) : Ints(batch, steps);
  for (const int64_t length : lengths) CheckLength(length, steps);

  const Floats x = ReadFloats(input);
  const Groups features(input.dims(), {2});
  const Groups states(Ints{directions * batch, hidden}, {1});
  const auto initial = [&](Arg from) {
    return from ? ReadFloats(from) : Floats(directions * batch * hidden);
  };
  Floats all_h = initial(call.input(5));
  Floats all_c = initial(call.input(6));
  Floats y(steps * all_h.size());
  Pacer pacer(call);
  for (int64_t direction = 0; direction < directions; ++direction) {
    const Cell cell(call, direction,
                    std::span(activations).subspan(direction * defaults.size(), defaults.size()));
    const bool reverse = direction == 1 || call.attributes().String("direction") == "reverse";
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t state = batch_first ? b * directions + direction : direction * batch + b;
      Floats h = lengths[b] > 0 ? states.Get(all_h, state) : Floats(hidden);
      Floats c = lengths[b] > 0 ? states.Get(all_c, state) : Floats(hidden);
      for (int64_t i = 0; i < lengths[b]; ++i) {
        pacer.Count(1 + hidden * (hidden + input.dim(2)));
        const int64_t t = reverse ? lengths[b] - 1 - i : i;
        (cell.*step)(features.Get(x, batch_first ? b * steps + t : t * batch + b), h, c);
        const int64_t row = batch_first ? (b * steps + t) * directions + direction
                                        : (t * directions + direction) * batch + b;
        std::copy(h.begin(), h.end(), y.begin() + row * hidden);
      }
      states.Set(all_h, state, h);
      states.Set(all_c, state, c);
    }
  }
  Write(call.output(0), y);
  Write(call.output(1), all_h);
  Write(call.output(2), all_c);
}

void Rnn(const Call& call) { Recur(call, &Cell::Rnn, {"Tanh"}); }
void Gru(const Call& call) { Recur(call, &Cell::Gru, {"Sigmoid", "Tanh"}); }
void Lstm(const Call& call) { Recur(call, &Cell::Lstm, {"Sigmoid", "Tanh", "Tanh"}); }

constexpr Kernel kKernels[] = {
    {"GRU", kFloats, Gru},
    {"LSTM", kFloats, Lstm},
    {"RNN", kFloats, Rnn},
};

}  // namespace

Family RecurrentKernels() { return kKernels; }

}  // namespace tenon::reference
