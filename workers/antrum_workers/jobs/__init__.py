"""The Ray job behind `antrum train` and `antrum round`."""
