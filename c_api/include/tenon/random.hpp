// Random numbers. Header-only.
//
// A state is an i64[2], and the functions give the same bits for it on every device. Draw from a
// state once, or split it, but not both. A shape is a vector of i64.
#ifndef TENON_RANDOM_HPP_
#define TENON_RANDOM_HPP_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tenon/operators.hpp"
#include "tenon/structure.hpp"

namespace tenon::random {

// A list of sizes, or a value that holds them.
class Shape : public Value {
 public:
  Shape(Value sizes) : Value(std::move(sizes)) {}
  Shape(const std::vector<int64_t>& sizes) : Value(Tensor::From({std::ssize(sizes)}, sizes)) {}
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::vector(sizes)) {}
};

inline Value Seed(uint64_t seed) {
  return Tensor::From<int64_t>({2}, {static_cast<int64_t>(seed), 0});
}

// The state to carry on with, and an unrelated one to draw from.
inline std::pair<Value, Value> Split(const Value& state) {
  const std::vector<Value> both = Call("tenon.RandomSplit", {state});
  return {both[0], both[1]};
}

// Of u32.
inline Value Bits(const Value& state, const Shape& shape) {
  return Call("tenon.RandomBits", {state, shape})[0];
}

// From `low` up to `high`, which only rounding can reach.
inline Value Uniform(const Value& state, const Shape& shape, double low = 0, double high = 1,
                     DType dtype = TN_F32) {
  const Value unit =
      Call("tenon.RandomUniform", {state, shape}, Attributes().SetInt("dtype", dtype))[0];
  return low == 0 && high == 1 ? unit : unit * (high - low) + low;
}

inline Value Normal(const Value& state, const Shape& shape, double mean = 0, double stddev = 1,
                    DType dtype = TN_F32) {
  const Value unit =
      Call("tenon.RandomNormal", {state, shape}, Attributes().SetInt("dtype", dtype))[0];
  return mean == 0 && stddev == 1 ? unit : unit * stddev + mean;
}

// Of i64, from `low` up to but without `high`. Each is 64 random bits modulo their distance, so the
// chances differ by at most that distance over 2^64.
inline Value Integers(const Value& state, const Shape& shape, int64_t low, int64_t high) {
  if (low >= high) {
    throw Error(TN_INVALID, "there is no integer from " + std::to_string(low) + " up to " +
                                std::to_string(high));
  }
  const auto cast = [](const Value& x, DType to) {
    return Call("Cast", {x}, Attributes().SetInt("to", to))[0];
  };
  const Value pairs = Call("Concat", {shape, Shape{2}}, Attributes().SetInt("axis", 0))[0];
  const Value words = cast(Bits(state, pairs), TN_U64);
  const auto word = [&](int64_t index) {
    return Call("Gather", {words, Scalar(index)}, Attributes().SetInt("axis", -1))[0];
  };
  const auto first = static_cast<uint64_t>(low);
  const Value wide = word(0) + word(1) * (uint64_t{1} << 32);
  return cast(Call("Mod", {wide, Scalar(static_cast<uint64_t>(high) - first)})[0] + first, TN_I64);
}

// A state that each draw advances, in a traced function as at once: every call of the function goes
// on from where the last one stopped. Copies are the same generator. For one thread at a time, so
// split it for several.
class Generator {
 public:
  explicit Generator(uint64_t seed) : Generator(FromState(Seed(seed))) {}
  static Generator FromState(const Value& state) {
    const internal::Trace* trace = internal::Trace::Current();
    Generator generator(std::make_shared<internal::State>(internal::State{{}, "i64[2]", {}}));
    if (trace != nullptr) generator.state_->made_in = trace->graph();
    generator.set_state(state);
    return generator;
  }

  // All that there is to save.
  Value state() const { return internal::Trace::ValueOf(state_); }
  void set_state(const Value& state) {
    if (!TypeSpec(state.type()).IsCompatibleWith(state_->type)) {
      throw Error(TN_INVALID, "a generator's state must be i64[2], and is " + state.type());
    }
    // A copy, since the caller may go on to change the tensor.
    Value own = state.is_traced() ? state : Tensor(TN_I64, {2}, state.tensor().ToHost().data());
    internal::Trace::ValueOf(state_) = std::move(own);
  }

  // Advances, and gives a state that nothing else draws from.
  Value Next() {
    auto [next, fork] = random::Split(state());
    internal::Trace::ValueOf(state_) = std::move(next);
    return fork;
  }
  // Generators that are unrelated to each other and to what this one goes on to give.
  std::vector<Generator> Split(size_t count) {
    std::vector<Generator> children;
    while (children.size() < count) children.push_back(FromState(Next()));
    return children;
  }

  Value Bits(const Shape& shape) { return random::Bits(Next(), shape); }
  Value Uniform(const Shape& shape, double low = 0, double high = 1, DType dtype = TN_F32) {
    return random::Uniform(Next(), shape, low, high, dtype);
  }
  Value Normal(const Shape& shape, double mean = 0, double stddev = 1, DType dtype = TN_F32) {
    return random::Normal(Next(), shape, mean, stddev, dtype);
  }
  Value Integers(const Shape& shape, int64_t low, int64_t high) {
    return random::Integers(Next(), shape, low, high);
  }

  // So that it can be an argument of a traced function, which then serves every generator.
  Structure ToStructure() const { return Structure(state_); }
  static Generator FromStructure(const Structure& structure) {
    if (structure.state() == nullptr) {
      throw Error(TN_INVALID, "a generator is needed, not " + structure.type().ToString());
    }
    return Generator(structure.state());
  }

 private:
  explicit Generator(std::shared_ptr<internal::State> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::State> state_;
};

}  // namespace tenon::random

#endif  // TENON_RANDOM_HPP_
