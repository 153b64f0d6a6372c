// Reads and writes whole files for the `tenon` command and the conformance suite. A failure is
// thrown as a tenon::Error that names the path. The core, which reports errors as statuses, uses
// atomic_file.h directly.
#ifndef TENON_SUPPORT_FILE_H_
#define TENON_SUPPORT_FILE_H_

#include <string>
#include <string_view>

namespace tenon::support {

// Pipes work too.
std::string ReadFile(const std::string& path);
// A file that a person wrote: without its byte-order mark, and with every line ending in LF.
std::string ReadTypedText(const std::string& path);

// As WriteFileAtomically. For one thread at a time.
void WriteFile(const std::string& path, std::string_view contents);

// Removes what WriteFile has half written. Safe in a signal handler.
void AbandonWrite();

bool IsFolder(const std::string& path);

// Makes the folder and its parents, as far as they are missing.
void MakeFolder(const std::string& path);

}  // namespace tenon::support

#endif  // TENON_SUPPORT_FILE_H_
