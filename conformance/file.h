// Whole files, for the suite and the command. Failures are thrown as tenon::Error, naming the path.
#ifndef TENON_CONFORMANCE_FILE_H_
#define TENON_CONFORMANCE_FILE_H_

#include <string>
#include <string_view>

namespace tenon::conformance {

// Pipes work too.
std::string ReadFile(const std::string& path);
// A file that a person wrote: without its byte-order mark, and with every line ending in LF.
std::string ReadTypedText(const std::string& path);

// As support::WriteFileAtomically. For one thread at a time.
void WriteFile(const std::string& path, std::string_view contents);

// Removes what WriteFile has half written. Safe in a signal handler.
void AbandonWrite();

bool IsFolder(const std::string& path);

// Makes the folder and its parents, as far as they are missing.
void MakeFolder(const std::string& path);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_FILE_H_
