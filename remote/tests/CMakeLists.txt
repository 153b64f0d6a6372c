tenon_python_test(remote_test remote_test.py ENVIRONMENT "PROTOC=${TENON_PROTOC}")
tenon_python_test(remote_failures_test failures_test.py ARGS -k "not hundred" LABELS unsanitized)
tenon_python_test(remote_hundred_cuts failures_test.py ARGS -k hundred LABELS unsanitized slow)
tenon_python_test(remote_arm_board_test arm_board_test.py LABELS unsanitized slow TIMEOUT 7200)
