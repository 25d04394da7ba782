"""The topics under which writes to the history are counted. Graph layers name those they read."""

# Repositories, changes, files, and who took part.
HISTORY = "history"
# Only the files, their kinds and their places. A write to these counts under HISTORY too.
TREE = "tree"
# Which signatures are one person, and who is a bot or excluded.
IDENTITY = "identity"
# People's handles, names and departures.
PEOPLE = "people"
# Pull requests and issues, and the changes that they are joined to.
THREADS = "threads"
