"""The `antrum` command. Modules here import heavy libraries inside their commands, to start quickly."""
