thimble_tests(vision unit thimble_vision test_yolo_model)
