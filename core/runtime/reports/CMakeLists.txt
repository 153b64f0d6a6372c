tenon_core_layer(reports SOURCES op_report.cc program_reports.cc LAYERS compiler)
