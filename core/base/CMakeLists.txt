tenon_core_layer(base
  SOURCES digest.cc json_writer.cc log.cc proto_fields.cc status.cc text.cc
  # Not Abseil's hash tables: one whose growth runs out of memory cannot even be destroyed.
  LIBRARIES tenon_headers tenon_support absl::cleanup absl::inlined_vector absl::status
            absl::statusor absl::strings absl::cord Threads::Threads)
target_link_libraries(core_base PRIVATE protozero::protozero utf8proc::utf8proc xxhash::xxhash)
tenon_test(digest_test SOURCES digest_test.cc LIBRARIES core_base)
