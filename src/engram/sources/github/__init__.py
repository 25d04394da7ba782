"""Pull requests and issues, from GitHub or from a backup of it."""
