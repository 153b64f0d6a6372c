// Each member of a .npz file is read, or refused as invalid.
#include "cli/npy.h"
#include "cli/zip.h"
#include "tests/fuzz/target.h"

void tenon::fuzz::TryInput(std::string_view bytes) {
  try {
    const cli::ZipArchive archive(bytes);
    for (const std::string& name : archive.Names()) cli::ParseNpy(archive.Read(name));
  } catch (const Error& error) {
    Require(error.code() == TN_INVALID, error.what());
  }
}
