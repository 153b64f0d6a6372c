#include "core/passes/decoding/node_writer.h"

#include "core/ops/text/text_builder.h"

namespace tenon::core {

StatusOr<ValueId> NodeWriter::Compute(const Node& subject, std::string_view statements,
                                      Names names) {
  TN_ASSIGN_OR_RETURN(const std::vector<Statement> parsed, ParseStatements(statements));
  TextBuilder builder(graph_, registry_, subject.attributes.view(), &subject);
  for (const auto& [name, id] : names) builder.Bind(name, {{id}});
  TN_RETURN_IF_ERROR(builder.Run(parsed, statements));
  TN_ASSIGN_OR_RETURN(const Term y, builder.Lookup("y"));
  return builder.ValueOf(y);
}

Status NodeWriter::Replace(const Node& subject, std::string_view statements, Names names) {
  TN_ASSIGN_OR_RETURN(const ValueId y, Compute(subject, statements, names));
  Rename(y, subject.output());
  return Ok();
}

void NodeWriter::Rename(ValueId from, ValueId to) {
  Keep({.op = registry_.Find("Identity"), .inputs = {from}, .outputs = {to}});
}

}  // namespace tenon::core
