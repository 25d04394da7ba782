"""What every layer shares: settings, errors, time, redaction and the answer."""
