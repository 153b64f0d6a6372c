#include "core/base/proto_fields.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace tenon::core {

void Writer::Put(double number) { protozero::pbf_writer(bytes_).add_double(number_, number); }

void Writer::Put(const std::map<std::string, std::string>& map) {
  for (const auto& entry : map) Put(entry);
}

void Writer::PutVarint(uint64_t number) {
  protozero::pbf_writer(bytes_).add_uint64(number_, number);
}

void Writer::PutBytes(std::string_view bytes) {
  protozero::pbf_writer(bytes_).add_bytes(number_, bytes.data(), bytes.size());
}

bool Reader::Require(bool condition, std::string_view otherwise) {
  if (!condition && ok()) source_.problem = otherwise;
  return ok();
}

std::shared_ptr<const void> Reader::Frame(uint64_t index, uint64_t bytes) {
  if (!Require(index < source_.frames.size() && source_.frames[index].size() == bytes))
    return nullptr;
  return {source_.owner, source_.frames[index].data()};
}

std::optional<Reader::Field> Reader::Next() {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_reader fields(rest_.data(), rest_.size());
    if (!ok() || !fields.next() || fields.tag() > number_ || !Require(fields.tag() == number_))
      return std::nullopt;
    Field field;
    if (fields.wire_type() == pbf_wire_type::varint) {
      field = {.type = Field::Type::kVarint, .number = fields.get_uint64()};
    } else if (fields.wire_type() == pbf_wire_type::fixed64) {
      field = {.type = Field::Type::kDouble, .real = fields.get_double()};
    } else if (fields.wire_type() == pbf_wire_type::length_delimited) {
      const protozero::data_view view = fields.get_view();
      field = {.type = Field::Type::kBytes, .bytes = {view.data(), view.size()}};
    } else {
      fields.skip();
    }
    rest_.remove_prefix(rest_.size() - fields.length());
    return field;
  } catch (const protozero::exception&) {
    Require(false);
    return std::nullopt;
  }
}

void Reader::Take(const Field& field, double& number) {
  if (Require(field.type == Field::Type::kDouble)) number = field.real;
}

void Reader::Take(const Field& field, std::map<std::string, std::string>& map) {
  std::pair<std::string, std::string> entry;
  Take(field, entry);
  map.insert(std::move(entry));
}

}  // namespace tenon::core
