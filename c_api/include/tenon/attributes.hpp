// Reads and builds lists of tn_attribute. Header-only, for plugins and applications alike.
#ifndef TENON_ATTRIBUTES_HPP_
#define TENON_ATTRIBUTES_HPP_

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/base.h"
#include "tenon/dtype.hpp"

namespace tenon {

inline std::string_view ToStringView(const tn_string& text) { return {text.data, text.length}; }

// Someone else's list. An attribute that is missing, or of another type, reads as `otherwise` or as
// an empty list.
class AttributeView {
 public:
  AttributeView() = default;
  AttributeView(const tn_attribute* const* items, size_t count) : items_(items, count) {}

  const tn_attribute* const* data() const { return items_.data(); }
  size_t size() const { return items_.size(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

  const tn_attribute* Find(std::string_view name) const {
    for (const tn_attribute* item : items_) {
      if (item->name == name) return item;
    }
    return nullptr;
  }
  bool Has(std::string_view name) const { return Find(name) != nullptr; }

  int64_t Int(std::string_view name, int64_t otherwise = 0) const {
    const auto list = List<int64_t>(name, TN_ATTRIBUTE_INT);
    return list.empty() ? otherwise : list[0];
  }
  float Float(std::string_view name, float otherwise = 0) const {
    const auto list = List<float>(name, TN_ATTRIBUTE_FLOAT);
    return list.empty() ? otherwise : list[0];
  }
  std::string_view String(std::string_view name, std::string_view otherwise = {}) const {
    const auto list = List<tn_string>(name, TN_ATTRIBUTE_STRING);
    return list.empty() ? otherwise : ToStringView(list[0]);
  }
  std::span<const int64_t> Ints(std::string_view name) const {
    return List<int64_t>(name, TN_ATTRIBUTE_INTS);
  }
  std::span<const float> Floats(std::string_view name) const {
    return List<float>(name, TN_ATTRIBUTE_FLOATS);
  }
  std::span<const tn_string> Strings(std::string_view name) const {
    return List<tn_string>(name, TN_ATTRIBUTE_STRINGS);
  }

 private:
  template <typename T>
  std::span<const T> List(std::string_view name, int32_t type) const {
    const tn_attribute* item = Find(name);
    if (item == nullptr || item->type != type) return {};
    return {static_cast<const T*>(item->data), item->count};
  }

  std::span<const tn_attribute* const> items_;
};

// A list that owns its attributes, in the order of their names. Copies are cheap, and setting a
// name again replaces it.
class Attributes {
 public:
  Attributes() = default;
  explicit Attributes(AttributeView other) {
    for (const tn_attribute* item : other) Set(*item);
  }

  AttributeView view() const { return {pointers_.data(), pointers_.size()}; }

  Attributes& SetInt(std::string_view name, int64_t value) {
    return SetList(name, TN_ATTRIBUTE_INT, &value, 1);
  }
  Attributes& SetFloat(std::string_view name, float value) {
    return SetList(name, TN_ATTRIBUTE_FLOAT, &value, 1);
  }
  Attributes& SetString(std::string_view name, std::string_view value) {
    const tn_string text{value.data(), value.size()};
    return SetList(name, TN_ATTRIBUTE_STRING, &text, 1);
  }
  Attributes& SetInts(std::string_view name, std::span<const int64_t> values) {
    return SetList(name, TN_ATTRIBUTE_INTS, values.data(), values.size());
  }
  Attributes& SetInts(std::string_view name, std::initializer_list<int64_t> values) {
    return SetList(name, TN_ATTRIBUTE_INTS, values.begin(), values.size());
  }
  Attributes& SetFloats(std::string_view name, std::span<const float> values) {
    return SetList(name, TN_ATTRIBUTE_FLOATS, values.data(), values.size());
  }
  Attributes& SetStrings(std::string_view name, std::span<const std::string> values) {
    std::vector<tn_string> texts;
    texts.reserve(values.size());
    for (const std::string& value : values) texts.push_back({value.data(), value.size()});
    return SetList(name, TN_ATTRIBUTE_STRINGS, texts.data(), texts.size());
  }
  Attributes& SetTensor(std::string_view name, DType dtype, std::span<const int64_t> dims,
                        const void* data) {
    return Set(name, {sizeof(tn_attribute), TN_ATTRIBUTE_TENSOR, nullptr, data,
                      static_cast<uint64_t>(ElementCount(dims)), dtype,
                      static_cast<int32_t>(dims.size()), dims.data()});
  }
  Attributes& Set(const tn_attribute& attribute) { return Set(attribute.name, attribute); }
  // A copy of `attribute` under another name.
  Attributes& Set(std::string_view name, const tn_attribute& attribute) {
    auto entry = std::make_shared<Entry>();
    entry->name = name;
    entry->item = attribute;  // Safe only while tn_attribute has the size that it had in 1.0.
    entry->item.size = sizeof(tn_attribute);
    entry->item.name = entry->name.c_str();
    if (attribute.type == TN_ATTRIBUTE_TENSOR) {
      entry->dims.assign(attribute.dims, attribute.dims + attribute.rank);
    }
    entry->item.dims = entry->dims.data();
    CopyElements(*entry);
    Erase(entry->name);
    std::ptrdiff_t at = 0;
    for (const auto& other : entries_) at += other->name < entry->name ? 1 : 0;
    pointers_.insert(pointers_.begin() + at, &entry->item);
    entries_.insert(entries_.begin() + at, std::move(entry));
    return *this;
  }
  void Erase(std::string_view name) {
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i]->name != name) continue;
      pointers_.erase(pointers_.begin() + static_cast<std::ptrdiff_t>(i));
      entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(i));
      return;
    }
  }

  // The dtype of what `attribute.data` points to.
  static DType ElementType(const tn_attribute& attribute) {
    switch (attribute.type) {
      case TN_ATTRIBUTE_FLOAT:
      case TN_ATTRIBUTE_FLOATS: return TN_F32;
      case TN_ATTRIBUTE_INT:
      case TN_ATTRIBUTE_INTS: return TN_I64;
      case TN_ATTRIBUTE_TENSOR: return attribute.dtype;
      default: return TN_STRING;
    }
  }

 private:
  struct Entry {
    tn_attribute item{};
    std::string name;
    std::vector<int64_t> dims;
    std::vector<uint64_t> words;
    std::vector<std::string> strings;
    std::vector<tn_string> texts;
  };

  static void CopyElements(Entry& entry) {
    tn_attribute& item = entry.item;
    if (ElementType(item) == TN_STRING) {
      for (const tn_string& text :
           std::span(static_cast<const tn_string*>(item.data), item.count)) {
        entry.strings.emplace_back(ToStringView(text));
      }
      for (const std::string& text : entry.strings)
        entry.texts.push_back({text.data(), text.size()});
      item.data = entry.texts.data();
      return;
    }
    const uint64_t bytes = ByteSize(ElementType(item), static_cast<int64_t>(item.count));
    entry.words.resize(bytes / sizeof(uint64_t) + 1);
    if (bytes > 0) std::memcpy(entry.words.data(), item.data, bytes);
    item.data = entry.words.data();
  }

  Attributes& SetList(std::string_view name, int32_t type, const void* data, size_t count) {
    return Set(name, {sizeof(tn_attribute), type, nullptr, data, count, 0, 0, nullptr});
  }

  std::vector<std::shared_ptr<const Entry>> entries_;
  std::vector<const tn_attribute*> pointers_;
};

}  // namespace tenon

#endif  // TENON_ATTRIBUTES_HPP_
