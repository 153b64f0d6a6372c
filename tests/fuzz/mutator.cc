// Changes one field of an ONNX model and mends the lengths around it. A flipped byte would seldom
// get past the decoder.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// The messages within messages, by a letter each: Model, Function, Graph, Node, Attribute, Tensor,
// Sparse, Port, tYpe, Container, tEnsor type, sHape, Dimension, Opset, Key and value.
const std::map<std::pair<char, uint64_t>, char> kInner = {
    {{'M', 7}, 'G'},  {{'M', 8}, 'O'}, {{'M', 25}, 'F'}, {{'F', 7}, 'N'},  {{'F', 9}, 'O'},
    {{'F', 11}, 'A'}, {{'G', 1}, 'N'}, {{'G', 5}, 'T'},  {{'G', 11}, 'P'}, {{'G', 12}, 'P'},
    {{'G', 15}, 'S'}, {{'N', 5}, 'A'}, {{'A', 5}, 'T'},  {{'A', 6}, 'G'},  {{'A', 14}, 'Y'},
    {{'A', 22}, 'S'}, {{'S', 1}, 'T'}, {{'S', 2}, 'T'},  {{'T', 13}, 'K'}, {{'P', 2}, 'Y'},
    {{'Y', 1}, 'E'},  {{'Y', 4}, 'C'}, {{'Y', 9}, 'C'},  {{'C', 1}, 'Y'},  {{'E', 2}, 'H'},
    {{'H', 1}, 'D'}};

struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;
  std::string bytes;
  char message = 0;  // What `fields` make up, if it is one.
  std::vector<Field> fields;
};

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

void PutVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// As much as can be read.
Field Parse(char message, std::string_view bytes) {
  Field whole{.message = message};
  while (!bytes.empty()) {
    Field field;
    const uint64_t tag = TakeVarint(bytes);
    const uint64_t type = tag & 7;
    if (type == kVarint) {
      field.number = TakeVarint(bytes);
    } else {
      const uint64_t length = type == kDelimited ? TakeVarint(bytes) : type == kFixed64 ? 8 : 4;
      if (length > bytes.size()) break;
      const auto inner = type == kDelimited ? kInner.find({message, tag >> 3}) : kInner.end();
      field = inner != kInner.end() ? Parse(inner->second, bytes.substr(0, length))
                                    : Field{.bytes = std::string(bytes.substr(0, length))};
      bytes.remove_prefix(length);
    }
    field.tag = tag;
    whole.fields.push_back(std::move(field));
  }
  return whole;
}

std::string Serialize(const Field& whole) {
  std::string out;
  for (const Field& field : whole.fields) {
    PutVarint(field.tag, out);
    if ((field.tag & 7) == kVarint) PutVarint(field.number, out);
    const std::string payload = field.message != 0 ? Serialize(field) : field.bytes;
    if ((field.tag & 7) == kDelimited) PutVarint(payload.size(), out);
    out += payload;
  }
  return out;
}

struct Place {
  Field* parent;
  size_t index;
  Field& field() const { return parent->fields[index]; }
};

void ListPlaces(Field& whole, std::vector<Place>& places) {
  for (size_t i = 0; i < whole.fields.size(); ++i) {
    places.push_back({&whole, i});
    // The importer does not read the types of a graph's outputs.
    if (whole.message != 'G' || whole.fields[i].tag >> 3 != 12) ListPlaces(whole.fields[i], places);
  }
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  bool OneIn(size_t count) { return Below(count) == 0; }

  void Mutate(Field& model) {
    const std::optional<Place> place = Pick(model, [&, numeric = !OneIn(3)](const Place& at) {
      const Field& field = at.field();
      return !numeric || (field.message == 0 && ((field.tag & 7) != kDelimited || IsRawData(at)));
    });
    if (!place) return;
    Field& field = place->field();
    std::vector<Field>& siblings = place->parent->fields;
    if (OneIn(field.message != 0 ? 2 : 12)) {
      siblings.erase(siblings.begin() + static_cast<ptrdiff_t>(place->index));
    } else if (field.message != 0 || OneIn(12)) {
      siblings.insert(siblings.begin() + static_cast<ptrdiff_t>(place->index), Field(field));
    } else if ((field.tag & 7) == kVarint) {
      field.number = Integer(field.number);
    } else if ((field.tag & 7) != kDelimited || IsRawData(*place)) {
      ChangeElement(field.bytes);
    } else if (OneIn(4)) {
      ChangeBytes(field.bytes);
    } else {
      // A name that is in use rewires the graph, and an empty one leaves an input out.
      const auto other = Pick(model, [](const Place& at) {
        return at.parent->message != 'A' && at.field().message == 0 &&
               (at.field().tag & 7) == kDelimited && !IsRawData(at);
      });
      field.bytes = other && !OneIn(4) ? other->field().bytes : "";
    }
  }

  // Puts a field of `donor` in the place of one of its kind, or beside it.
  void Graft(Field& model, Field& donor) {
    const auto from = Pick(donor, [](const Place&) { return true; });
    if (!from) return;
    const auto to = Pick(model, [&](const Place& at) {
      return at.parent->message == from->parent->message && at.field().tag == from->field().tag;
    });
    if (!to) return;
    (OneIn(2) ? to->field() : to->parent->fields.emplace_back()) = from->field();
  }

 private:
  static bool IsRawData(const Place& at) {
    return at.parent->message == 'T' && at.field().tag >> 3 == 9;
  }

  size_t Below(size_t count) { return random_() % count; }

  template <typename Test>
  std::optional<Place> Pick(Field& model, const Test& test) {
    std::vector<Place> places;
    ListPlaces(model, places);
    std::erase_if(places, [&](const Place& place) { return !test(place); });
    return places.empty() ? std::nullopt : std::optional(places[Below(places.size())]);
  }

  uint64_t Integer(uint64_t old) {
    constexpr int kPowers[] = {7, 8, 12, 16, 20, 24, 30, 31, 32, 40, 47, 48, 62, 63};
    switch (Below(6)) {
      case 0: return Below(2);
      case 1: return Below(30);
      case 2: return old + Below(5) - 2;
      case 3: return -Below(5);
      default:
        return ((uint64_t{1} << kPowers[Below(std::size(kPowers))]) - Below(2)) *
               (OneIn(5) ? -1 : 1);
    }
  }

  template <typename T>
  void Store(T value, std::string& bytes) {
    if (bytes.size() < sizeof value) return;
    std::memcpy(&bytes[Below(bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
  }

  void ChangeElement(std::string& bytes) {
    constexpr float kReals[] = {0,   -0.0F, 1,    -1,    0.5,      3,         1e-4, 1e-30,
                                1e4, 1e10,  1e30, -1e30, INFINITY, -INFINITY, NAN};
    if (bytes.size() >= 8 && !OneIn(3)) return Store(Integer(Below(4)), bytes);
    if (bytes.size() < 4) return Store(static_cast<uint8_t>(random_()), bytes);
    if (OneIn(3)) return Store(static_cast<uint32_t>(Integer(0)), bytes);
    Store(kReals[Below(std::size(kReals))], bytes);
  }

  static void ChangeBytes(std::string& bytes) {
    const size_t size = bytes.size();
    bytes.resize(size + 8);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  std::minstd_rand random_;
};

Field ParseModel(const uint8_t* data, size_t size) {
  return Parse('M', {reinterpret_cast<const char*>(data), size});
}

size_t Emit(const Field& model, uint8_t* out, size_t max_size) {
  return Serialize(model).copy(reinterpret_cast<char*>(out), max_size);
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Mutator mutator(seed);
  if (mutator.OneIn(16)) return LLVMFuzzerMutate(data, size, max_size);
  Field model = ParseModel(data, size);
  mutator.Mutate(model);
  return Emit(model, data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  Mutator mutator(seed);
  Field model = ParseModel(data, size);
  Field donor = ParseModel(other, other_size);
  // libFuzzer asks for this as often as for a mutation, and most grafts give no valid model.
  mutator.OneIn(3) ? mutator.Graft(model, donor) : mutator.Mutate(model);
  return Emit(model, out, max_size);
}
