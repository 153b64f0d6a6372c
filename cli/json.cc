#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace tenon::cli {
namespace {

using Node = nlohmann::ordered_json;

std::string Dump(const Node& node, int indent) {
  return node.dump(indent, ' ', false, Node::error_handler_t::replace) + "\n";
}

}  // namespace

Json::Json() : value_(std::make_shared<Node>()) {}
Json::Json(const std::string& text) : Json() { *value_ = text; }
Json::Json(int64_t number) : Json() { *value_ = number; }
Json::Json(double number) : Json() { *value_ = number; }
Json::Json(const std::vector<Json>& items) : Json() {
  *value_ = Node::array();
  for (const Json& item : items) value_->push_back(*item.value_);
}

Json Json::Parse(std::string_view text) {
  Json json;
  Node parsed = Node::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  if (!parsed.is_discarded()) *json.value_ = std::move(parsed);
  return json;
}

Json Json::Part(Node& part) const {
  Json json = *this;
  json.value_ = {value_, &part};
  return json;
}

Json Json::operator[](const std::string& key) const {
  const auto found = value_->find(key);
  return found != value_->end() ? Part(*found) : Json();
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (value_->is_array()) {
    for (Node& item : *value_) items.push_back(Part(item));
  }
  return items;
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> texts;
  for (const Json& item : items()) texts.push_back(item.text());
  return texts;
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> result;
  if (!value_->is_object()) return result;
  for (const auto& field : value_->items()) result.push_back(field.key());
  return result;
}

std::string Json::text() const { return value_->is_string() ? value_->get<std::string>() : ""; }
int64_t Json::integer() const { return value_->is_number_integer() ? value_->get<int64_t>() : 0; }
double Json::number() const { return value_->is_number() ? value_->get<double>() : 0; }
bool Json::is_true() const { return value_->is_boolean() && value_->get<bool>(); }
bool Json::is_null() const { return value_->is_null(); }

Json& Json::Set(const std::string& key, const Json& value) {
  Node copy = *value.value_;
  (*value_)[key] = std::move(copy);
  return *this;
}

std::string Json::Indented() const { return Dump(*value_, 2); }
std::string Json::Compact() const { return Dump(*value_, -1); }

}  // namespace tenon::cli
