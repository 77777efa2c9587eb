"""The methods, each beside those that it builds on."""
