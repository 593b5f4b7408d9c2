"""The one pass over a recording, which every job starts from."""
