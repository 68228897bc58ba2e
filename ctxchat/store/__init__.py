"""The SQLite database and the transcript files."""
