"""The SQLite file: the one record of everything that lasts."""
