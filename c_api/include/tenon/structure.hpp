// What passes through traced functions, Cond and WhileLoop. Header-only.
//
// That is a Value, a std::tuple, std::pair or std::vector of such things, or an extension type: any
// class that has the two members of ExtensionType. tenon/indexed_slices.hpp is an example.
#ifndef TENON_STRUCTURE_HPP_
#define TENON_STRUCTURE_HPP_

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tenon/internal/trace.hpp"
#include "tenon/type_spec.hpp"

namespace tenon {
namespace internal {
// The name in the type of a random::Generator.
inline constexpr std::string_view kGeneratorName = "tenon.Generator";
}  // namespace internal

// A value, or a composite: a name, and named fields that are structures in turn. What is not a
// tensor, such as a layout or a flag, goes in a name, so that it is part of the type.
class Structure {
 public:
  using Field = std::pair<std::string, Structure>;

  Structure(Value value) : value_(std::move(value)), is_value_(true) {}
  Structure(Tensor tensor) : Structure(Value(std::move(tensor))) {}
  Structure(std::string name, std::vector<Field> fields)
      : name_(std::move(name)), fields_(std::move(fields)) {}
  explicit Structure(std::shared_ptr<internal::State> state)
      : name_(internal::kGeneratorName), state_(std::move(state)) {}

  bool is_value() const { return is_value_; }
  const Value& value() const {
    if (!is_value_) throw Error(TN_INVALID, "a tensor is needed, not " + type().ToString());
    return value_;
  }
  const std::string& name() const { return name_; }
  const std::vector<Field>& fields() const { return fields_; }
  const Structure& operator[](std::string_view field) const {
    for (const Field& candidate : fields_) {
      if (candidate.first == field) return candidate.second;
    }
    throw Error(TN_INVALID, type().ToString() + " has no field " + TypeSpec::Quote(field));
  }
  // Null, unless this is a generator.
  const std::shared_ptr<internal::State>& state() const { return state_; }

  TypeSpec type() const { return TypeText(); }
  // Text that TypeSpec reads, which is quicker to make than the TypeSpec.
  std::string TypeText() const {
    if (is_value_) return value_.type();
    std::string text = TypeSpec::Quote(name_) + '{';
    for (const auto& [field, inner] : fields_) {
      text += (text.back() == '{' ? "" : ",") + TypeSpec::Quote(field) + ':' + inner.TypeText();
    }
    return text + '}';
  }

  // Calls `visit` with this and with every structure inside it, in order.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    visit(*this);
    for (const Field& field : fields_) field.second.ForEach(visit);
  }
  // The values, in order.
  std::vector<Value> Flatten() const {
    std::vector<Value> values;
    ForEach([&](const Structure& part) {
      if (part.is_value_) values.push_back(part.value_);
    });
    return values;
  }
  // The same structure around the first of `values`.
  Structure With(const std::vector<Value>& values) const {
    Structure copy = *this;
    size_t next = 0;
    copy.Refill(values, next);
    return copy;
  }

 private:
  void Refill(const std::vector<Value>& values, size_t& next) {
    if (is_value_) value_ = values.at(next++);
    for (Field& field : fields_) field.second.Refill(values, next);
  }

  Value value_;
  bool is_value_ = false;
  std::string name_;
  std::vector<Field> fields_;
  std::shared_ptr<internal::State> state_;
};

template <typename T>
concept ExtensionType = requires(const T& object, const Structure& structure) {
  { object.ToStructure() } -> std::same_as<Structure>;
  { T::FromStructure(structure) } -> std::same_as<T>;
};

template <typename T>
Structure ToStructure(const T& object) {
  std::vector<Structure::Field> fields;
  [[maybe_unused]] const auto add = [&](const auto& item) {
    fields.emplace_back(std::to_string(fields.size()), ToStructure(item));
  };
  if constexpr (std::is_convertible_v<T, Structure>) {
    return object;
  } else if constexpr (ExtensionType<T>) {
    return object.ToStructure();
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](const auto&... items) { (add(items), ...); }, object);
    return {"tuple", std::move(fields)};
  } else {
    for (const auto& item : object) add(item);
    return {"list", std::move(fields)};
  }
}

template <typename T>
T FromStructure(const Structure& structure) {
  if constexpr (std::is_same_v<T, Structure>) {
    return structure;
  } else if constexpr (std::is_same_v<T, Value>) {
    return structure.value();
  } else if constexpr (ExtensionType<T>) {
    return T::FromStructure(structure);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return T{
          FromStructure<std::tuple_element_t<kIndex, T>>(structure[std::to_string(kIndex)])...};
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    T items;
    for (const Structure::Field& field : structure.fields()) {
      items.push_back(FromStructure<typename T::value_type>(field.second));
    }
    return items;
  }
}

namespace internal {

// A generator is changed in place, so a second one that came out of a graph would repeat it.
inline const Structure& WithoutGenerators(const Structure& structure, const char* what) {
  structure.ForEach([&](const Structure& part) {
    if (part.state() == nullptr) return;
    throw Error(TN_INVALID, std::string(what) +
                                " cannot hold a generator: use it from outside, where it advances "
                                "by itself, or pass its state");
  });
  return structure;
}

}  // namespace internal
}  // namespace tenon

#endif  // TENON_STRUCTURE_HPP_
