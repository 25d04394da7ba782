"""Dream: the run that turns stored conversations into memories, entities and topics."""
