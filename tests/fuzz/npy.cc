// A .npy file is refused as invalid, or gives a tensor that survives being written and read again.
#include "cli/npy.h"

#include "tests/fuzz/target.h"

void tenon::fuzz::TryInput(std::string_view bytes) {
  Tensor tensor;
  try {
    tensor = cli::ParseNpy(bytes);
  } catch (const Error& error) {
    return Require(error.code() == TN_INVALID, error.what());
  }
  if (tensor.dtype() == TN_STRING) return;
  Require(tensor.bytes() < bytes.size(), "the tensor is larger than its file");
  const std::string written = cli::ToNpy(tensor);
  Require(cli::ToNpy(cli::ParseNpy(written)) == written,
          "the tensor changed when written and read");
}
