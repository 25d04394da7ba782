"""Agent conversations, and what is learned from them. All of it is private."""
